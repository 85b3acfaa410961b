package native

import (
	"errors"
	"fmt"
	"os"

	"tenon/internal/link"
)

// ErrPending is what a call to a function that is not there yet panics with.
var ErrPending = errors.New("is still pending: no module or definition has supplied it")

// handedOver is set once the process is a C program's, which has nobody to recover.
var handedOver bool

// Trap returns where the stub of a pending function leads.
func Trap() (uint64, error) { return uint64(callbackEntry), nil }

// pendingCalled is what a call to Trap does. The name follows the stub's slot.
func pendingCalled(slot uintptr) {
	err := fmt.Errorf("tenon: call to %s, which %w", link.Display(goString(*(*uintptr)(Pointer(slot + wordSize)))), ErrPending)
	if !handedOver {
		panic(err)
	}
	FlushOutput()
	fmt.Fprintln(os.Stderr, err)
	if abort := libc("abort"); abort != 0 {
		Call(abort)
	}
	os.Exit(128 + 6) // as a shell reports SIGABRT
}
