package ccall

// The argument registers that the assembly moves, for C and for Go's own convention.
const intRegisters, floatRegisters, goIntRegisters = 6, 8, 9
