package ccall

import (
	"errors"
	"fmt"

	"tenon/internal/link"
	"tenon/internal/native/host"
)

// ErrPending is what a call to a function that is not there yet panics with.
var ErrPending = errors.New("is still pending: no module or definition has supplied it")

// ErrShort is what a short call panics with if its function calls back.
var ErrShort = errors.New("tenon: a function that was bound as Short called Go, or a pending function; " +
	"bind it without Short")

// Abort may take the place of that panic, for a C program, which has nobody to recover.
var Abort func(error)

// Trap returns where the stub of a pending function leads.
func Trap() uint64 { return uint64(callbackEntry) }

// pendingCalled is what a call to Trap does. The name follows the stub's slot.
func pendingCalled(slot uintptr) {
	name := host.GoString(*(*uintptr)(host.Pointer(slot + host.WordSize)))
	err := fmt.Errorf("tenon: call to %s, which %w", link.Display(name), ErrPending)
	if Abort != nil {
		Abort(err)
	}
	panic(err)
}
