//go:build linux && (amd64 || 386)

package native

// flushCode makes code that was just written visible to instruction fetch, which
// x86 sees to by itself.
func flushCode(uintptr, uint64) {}

// resolveIFunc returns the function that an IFUNC's resolver chooses.
func resolveIFunc(resolver uintptr) uintptr { return Call(resolver) }
