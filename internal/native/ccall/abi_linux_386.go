package ccall

// The argument registers that the assembly moves.
const intRegisters, floatRegisters = 0, 0
