//go:build !(linux && (amd64 || arm64 || 386))

package host

// Dlsym returns 0: this port has no C library.
func Dlsym() uintptr { return 0 }
