//go:build !go1.28 && !tenon_reflect

package gofunc

// The argument registers of Go's own convention.
const goIntRegisters, goFloatRegisters = 9, 15
