//go:build !(linux && (amd64 || arm64 || 386 || mipsle))

package native

import "tenon/internal/arch"

// Arch is this process's machine, or nil if it cannot run loaded code.
var Arch *arch.Arch

const (
	intRegisters    = 1
	floatRegisters  = 1
	pairsAreAligned = false
	triplet         = ""
)

var (
	supportArchive []byte
	callbackEntry  uintptr
)

func invoke(*frame) { panic(Available()) }

func findDlsym() uintptr { return 0 }

func flushCode(uintptr, uint64) {}

func resolveIFunc(resolver uintptr) uintptr { return Call(resolver) }
