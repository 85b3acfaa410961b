//go:build !(linux && amd64)

package native

import "tenon/internal/arch"

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch *arch.Arch

const (
	intRegisters   = 1
	floatRegisters = 1
	triplet        = ""
)

var (
	supportArchive []byte
	callbackEntry  uintptr
)

func invoke(*frame) { panic(Available()) }

func findDlsym() uintptr { return 0 }
