package ccall

// The registers that the assembly moves, and how many integer ones take arguments.
const intRegisters, floatRegisters, intArguments = 6, 8, 6

// The argument registers of Go's own convention.
const (
	GoIntRegisters   = 9
	GoFloatRegisters = 15
)
