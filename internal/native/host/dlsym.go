//go:build linux && (amd64 || arm64 || 386)

package host

import (
	"sync"

	"github.com/ebitengine/purego"
)

// Dlsym returns the address of dlsym, which is all that tenon asks of purego, apart from
// what importing it does: without cgo, it links the program to libc and has libc start
// Go's threads.
var Dlsym = sync.OnceValue(func() uintptr {
	addr, _ := purego.Dlsym(purego.RTLD_DEFAULT, "dlsym")
	return addr
})
