package kmod

import "tenon/kmod/internal/kernel"

// Class says how far a module may rely on one of a kernel's symbols.
type Class string

// The classes.
const (
	// Supported is exported and in the stable ABI list. With no list, every export is.
	Supported Class = "supported"
	// Unsupported is exported, but outside the list.
	Unsupported Class = "unsupported"
	// Address is not exported, but in the symbol map.
	Address Class = "address"
	// Absent is none of these.
	Absent Class = "absent"
)

// StableABI is the exports that a kernel's vendor promises to keep. A nil list
// holds every export.
type StableABI struct{ names kernel.StableABI }

// Contains reports whether the list has a symbol.
func (a *StableABI) Contains(symbol string) bool { return a == nil || a.names[symbol] }

func (a *StableABI) classOf(e *Export) Class {
	switch {
	case e == nil:
		return Absent
	case a.Contains(e.Name):
		return Supported
	}
	return Unsupported
}

// ReadStableABI joins lists of any format: Red Hat's stablelist or Module.kabi,
// Android's symbol list, SUSE's symsets, or one name a line. With no paths it
// returns nil.
func ReadStableABI(paths ...string) (*StableABI, error) {
	return newStableABI(kernel.ReadStableABI(paths...))
}

func newStableABI(names kernel.StableABI, err error) (*StableABI, error) {
	if names == nil {
		return nil, err
	}
	return &StableABI{names}, err
}
