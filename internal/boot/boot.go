// Package boot holds the start code of a memory image, for each machine.
package boot

//go:generate sh start/build.sh

import (
	"embed"

	"tenon/internal/arch"
)

//go:embed start/*.o
var objects embed.FS

// The symbols of start/start.c.
const (
	Entry = "tenon_start"
	Trap  = "tenon_trap"
	// Steps is undefined: the table of calls, four words each, ends with a null one.
	Steps = "tenon_steps"
	// Hook is undefined too: a function that takes the name of a pending one.
	Hook = "tenon_pending_call"
	// Halt serves as Hook where the host has none.
	Halt = "tenon_halt"
)

// Object returns the start code for a machine.
func Object(a *arch.Arch) []byte {
	data, _ := objects.ReadFile("start/" + a.ID + ".o")
	return data
}
