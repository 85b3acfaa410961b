package ccall

// The argument registers that the assembly moves, for C and for Go's own convention.
const intRegisters, floatRegisters, goIntRegisters = 8, 8, 16
