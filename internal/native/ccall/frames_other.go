//go:build !(linux && (amd64 || arm64))

package ccall

// endFrameChain has nothing to do: Go keeps no frame pointers here.
func endFrameChain() {}

// No thread has a lane here.
func threadPointer() uintptr { return 0 }

func storeRelease(p *uintptr, value uintptr) { *p = value }
