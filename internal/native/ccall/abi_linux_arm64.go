package ccall

// The registers that the assembly moves, and how many integer ones take arguments.
const intRegisters, floatRegisters, intArguments = 9, 8, 8

// The argument registers of Go's own convention.
const (
	GoIntRegisters   = 16
	GoFloatRegisters = 16
)
