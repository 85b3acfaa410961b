//go:build linux && (amd64 || arm64 || 386)

package native

import "github.com/ebitengine/purego"

// findDlsym is all that tenon asks of purego, apart from what importing it does:
// without cgo, it links the program to libc and has libc start Go's threads.
func findDlsym() uintptr {
	addr, _ := purego.Dlsym(purego.RTLD_DEFAULT, "dlsym")
	return addr
}
