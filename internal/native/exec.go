package native

import "tenon/internal/link"

// A Step of a program either runs an image's constructors, or calls a function as
// main is called.
type Step struct {
	Image    *link.Image
	Function uint64
	Kind     StepKind
}

// StepKind says what becomes of a function's result.
type StepKind uintptr

// The kinds.
const (
	CallAndIgnore StepKind = iota
	CallForStatus          // a result other than 0 ends the program with that status
)
