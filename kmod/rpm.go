package kmod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
)

// RPMStyle says how a distribution writes dependencies on symbols.
type RPMStyle struct {
	// SUSE chooses "ksym(FLAVOR:name) = 1b2c" over Red Hat's "kernel(name) = 0x00001b2c".
	SUSE bool
	// Flavor is SUSE's. The default is the last part of the module's release.
	Flavor string
	// Kernel returns the kernel that a module was built for, or nil. Red Hat's style
	// needs it to tell the kernel's exports from those of another package; without
	// it, all are taken for the kernel's.
	Kernel func(*Module) *Kernel
}

// Provides returns the RPM capabilities of a package of modules, sorted.
func (s RPMStyle) Provides(modules []*Module) (lines []string, err error) {
	for _, m := range modules {
		if ko.Of(m).ExportsBare {
			continue
		}
		for _, e := range m.Exports {
			if lines, err = s.appendLine(lines, m, "ksym", e.Name, e.CRC); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines), nil
}

// Requires returns the RPM requirements of a package of modules, sorted. What one
// of them gets from another is left out.
func (s RPMStyle) Requires(modules []*Module) (lines []string, err error) {
	provided := map[Import]bool{}
	for _, m := range modules {
		for _, e := range m.Exports {
			provided[Import{Name: e.Name, CRC: e.CRC}] = true
		}
	}
	for _, m := range modules {
		var builtFor *Kernel
		if s.Kernel != nil && !s.SUSE {
			builtFor = s.Kernel(m)
		}
		for _, wanted := range ko.Of(m).Versioned() {
			if !wanted.HasCRC || provided[Import{Name: wanted.Name, CRC: wanted.CRC}] {
				continue
			}
			kind, err := requirementKind(builtFor, m, wanted.Name)
			if err == nil {
				lines, err = s.appendLine(lines, m, kind, wanted.Name, wanted.CRC)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines), nil
}

func requirementKind(k *Kernel, m *Module, symbol string) (string, error) {
	if k == nil {
		return "kernel", nil
	}
	found, err := kernel.Of(k).Find(kernel.Query{Symbol: symbol, Likely: m.Depends})
	if found.AddOn != nil || found.Export == nil && found.Former == "" && kernel.Of(k).KnowsModules() {
		return "ksym", err
	}
	return "kernel", err
}

func (s RPMStyle) appendLine(lines []string, m *Module, kind, symbol string, crc CRC) ([]string, error) {
	if !kernel.IsSymbolName(symbol) {
		return nil, text.ErrorIn(m.Path, "the symbol %q cannot be written in an RPM dependency", symbol)
	}
	if !s.SUSE {
		return append(lines, fmt.Sprintf("%s(%s) = %s", kind, symbol, crc)), nil
	}
	release := m.Release()
	flavor := cmp.Or(s.Flavor, release[strings.LastIndex(release, "-")+1:])
	if flavor == "" || !kernel.IsSymbolName("_"+ko.Underscored(flavor)) { // it may start with a digit
		return nil, text.ErrorIn(m.Path, "the flavor %q cannot be written in an RPM dependency", flavor)
	}
	return append(lines, fmt.Sprintf("ksym(%s:%s) = %x", flavor, symbol, uint32(crc))), nil
}
