//go:build !linux

package native

import "tenon/internal/native/host"

// Handover turns this process into a C program's.
type Handover struct{}

// BeginHandover comes before the program is loaded.
func BeginHandover(string) *Handover { return nil }

// Cancel undoes BeginHandover.
func (*Handover) Cancel() {}

// Run returns why it cannot start the program.
func (*Handover) Run([]Step, []string, bool) error { return host.Available() }
