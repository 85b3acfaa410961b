package native

// A Step of a program either runs a region's constructors, or calls a function as
// main is called.
type Step struct {
	Region   *Region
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
