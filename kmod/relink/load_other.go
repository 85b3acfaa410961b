//go:build !linux

package relink

import (
	"errors"
	"fmt"

	"tenon/kmod"
)

// Load binds a module for the running kernel and loads it, which needs Linux.
func Load(*kmod.Module, []string, Options) error {
	return fmt.Errorf("loading a kernel module needs Linux: %w", errors.ErrUnsupported)
}
