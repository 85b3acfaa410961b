//go:build !(linux && arm64)

package native

import "tenon/internal/native/ccall"

// resolveIFunc returns the function that an IFUNC's resolver chooses.
func resolveIFunc(resolver uintptr) uintptr { return ccall.Call(resolver) }
