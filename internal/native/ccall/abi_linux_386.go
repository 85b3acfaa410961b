package ccall

// The registers that the assembly moves, and how many integer ones take arguments.
const intRegisters, floatRegisters, intArguments = 2, 1, 0
