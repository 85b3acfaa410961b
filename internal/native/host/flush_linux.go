//go:build !arm64 && !mipsle

package host

// flushCode has nothing to do: x86 keeps instruction fetch up to date by itself.
func flushCode(uintptr, uint64) {}
