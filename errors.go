package tenon

import (
	"errors"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/prototype"
)

// Errors that the package's own match with [errors.Is].
var (
	// ErrUndefined is matched by an [UndefinedError], and when a lookup finds nothing.
	ErrUndefined = link.ErrUndefined
	// ErrDuplicate is matched by a [DuplicateError], and by a second Define of one name.
	ErrDuplicate = link.ErrDuplicate
	// ErrUnloaded reports the use of a module after it was unloaded. A call
	// panics with it.
	ErrUnloaded = errors.New("the module has been unloaded")
	// ErrInUse reports a module that cannot be unloaded yet.
	ErrInUse = errors.New("in use")
	// ErrPending is what a call to a pending function panics with.
	ErrPending = ccall.ErrPending
	// ErrSignature reports a Go type that does not match the function's debug information.
	ErrSignature = prototype.ErrMismatch
	// ErrShort is what a call panics with if its function was bound as [Short], and calls back.
	ErrShort = ccall.ErrShort
	// ErrClosed reports the use of a loader after Close.
	ErrClosed = errors.New("the loader is closed")
)

type (
	// UndefinedError lists every symbol that a module needs and nothing defines.
	UndefinedError = link.UndefinedError
	// Undefined is one such symbol, with the first place that needs it.
	Undefined = link.Undefined
	// DuplicateError lists every symbol that one module's files define twice.
	DuplicateError = link.DuplicateError
	// Duplicate is one such symbol, with both files.
	Duplicate = link.Duplicate
)
