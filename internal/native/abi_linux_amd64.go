package native

import (
	_ "embed" // for the support objects

	"tenon/internal/arch"
)

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch = arch.X86_64

// The System V convention.
const (
	intRegisters    = 6
	floatRegisters  = 8
	pairsAreAligned = false
)

// goIntRegisters is intRegisters for Go's own convention.
const goIntRegisters = 9

// triplet names the machine in the paths of system libraries.
const triplet = "x86_64-linux-gnu"

//go:embed support/amd64.a
var supportArchive []byte
