//go:build !(linux && (amd64 || arm64))

package ccall

// endFrameChain has nothing to do: Go keeps no frame pointers here.
func endFrameChain() {}
