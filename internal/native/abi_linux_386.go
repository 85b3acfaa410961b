package native

import (
	_ "embed" // for the support objects

	"tenon/internal/arch"
)

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch = arch.I386

// The System V convention has every argument on the stack.
const (
	intRegisters    = 0
	floatRegisters  = 0
	pairsAreAligned = false
)

// triplet names the machine in the paths of system libraries.
const triplet = "i386-linux-gnu"

//go:embed support/386.a
var supportArchive []byte
