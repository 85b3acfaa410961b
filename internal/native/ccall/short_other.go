//go:build !(linux && (amd64 || arm64)) || go1.28 || tenon_reflect

package ccall

const skipsScheduler = false

func shortcall(trampoline uintptr, r *request) int32 { return cgocall(trampoline, r) }
