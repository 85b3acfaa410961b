package relink

import (
	"errors"

	"tenon/kmod"
)

// Describe returns nil for a module that is not prepared.
func Describe(*kmod.Module) (*Info, error) { return nil, nil }

// Relink binds a prepared module for a kernel. No module can be prepared yet.
func Relink(*kmod.Module, *kmod.Kernel, Options) (*Result, error) {
	return nil, errors.New("the module is not prepared")
}
