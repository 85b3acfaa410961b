//go:build !linux

package host

import (
	"fmt"
	"runtime"

	"tenon/internal/arch"
	"tenon/internal/link"
)

// Arch is nil: this system cannot run loaded code.
var Arch *arch.Arch

func Map(uintptr, uint64, link.Access) (uintptr, error) { return 0, Available() }
func MapFile(uintptr, link.FileRange, int) error        { return Available() }
func movePages(uintptr, uintptr, uint64) error          { return Available() }
func Protect(uintptr, uint64, link.Access) error        { return Available() }
func IsMapped(uintptr) bool                             { return false }
func Unmap(uintptr, uint64)                             {}
func Populate(uintptr, uint64)                          {}
func PreferHugePages(uintptr, uint64)                   {}
func Auxiliary(uintptr) uintptr                         { return 0 }
func stackRoom() link.Window                            { return link.Window{} }
func MemoryFile(string, []byte) (string, int, error)    { return "", 0, Available() }
func CloseFile(int)                                     {}

// ThreadID returns the goroutine's number instead. That serves a Mutex as well, since
// only Go code takes one again here.
func ThreadID() (id int) {
	var trace [64]byte
	_, _ = fmt.Sscanf(string(trace[:runtime.Stack(trace[:], false)]), "goroutine %d", &id)
	return id
}
