package kmod

import (
	"slices"

	"tenon/internal/parallel"
)

// Change is how one export differs between two kernels.
type Change struct {
	Symbol string `json:"symbol"`
	// Kinds is "added" or "removed", or any of "crc", "license" and "namespace".
	Kinds []string `json:"changes"`
	// Old and New are nil where a kernel lacks the export.
	Old *Export `json:"old"`
	New *Export `json:"new"`
}

// Breaks reports whether the change may stop a module built for the old kernel.
func (c Change) Breaks() bool {
	return c.Old != nil && (c.New == nil || c.New.CRC != c.Old.CRC ||
		c.New.GPLOnly && !c.Old.GPLOnly || c.New.Namespace != "" && c.New.Namespace != c.Old.Namespace)
}

// Diff compares the exports of two kernels, by name. With modules, it compares only
// those that they use. complete is false if the exports of a kernel's modules are
// unknown, so that only those of Vmlinux were compared.
func Diff(older, newer *Kernel, modules ...*Module) (changes []Change, complete bool, err error) {
	kernels := []*Kernel{older, newer}
	var sides [2]struct {
		*exportTable
		err error
	}
	parallel.For(len(kernels), func(i int) { sides[i].exportTable, sides[i].err = kernels[i].usedExports(modules) })
	var names []string
	for _, side := range sides {
		if side.err != nil {
			return nil, false, side.err
		}
		for _, e := range side.rows {
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	changes, complete = []Change{}, sides[0].withModules && sides[1].withModules
	for _, name := range slices.Compact(names) {
		c := Change{Symbol: name, Old: sides[0].index[name], New: sides[1].index[name]}
		inImage := c.Old != nil && c.Old.Owner == Vmlinux || c.New != nil && c.New.Owner == Vmlinux
		if c.Kinds = changeKinds(c.Old, c.New); c.Kinds != nil && (complete || inImage) {
			changes = append(changes, c)
		}
	}
	return changes, complete, nil
}

// usedExports returns the exports that some modules use, or all if there are none.
func (k *Kernel) usedExports(modules []*Module) (*exportTable, error) {
	if len(modules) == 0 {
		exports, withModules, err := k.Exports()
		return newExportTable(exports, withModules), err
	}
	table, err := k.table()
	if err != nil {
		return nil, err
	}
	var used []Export
	for _, m := range modules {
		for _, wanted := range m.versioned() {
			found, err := k.lookup(table, query{symbol: wanted.Name, likely: m.Depends})
			if err != nil {
				return nil, err
			}
			if found.Export != nil && found.addOn == nil {
				used = append(used, *found.Export)
			}
		}
	}
	return newExportTable(used, k.knowsModules(table)), nil
}

// versioned returns everything whose CRC the loader compares.
func (m *Module) versioned() []Import { return append([]Import{m.Layout()}, m.Imports...) }

func changeKinds(before, after *Export) (kinds []string) {
	switch {
	case before == nil:
		return []string{"added"}
	case after == nil:
		return []string{"removed"}
	}
	if before.CRC != after.CRC {
		kinds = append(kinds, "crc")
	}
	if before.GPLOnly != after.GPLOnly {
		kinds = append(kinds, "license")
	}
	if before.Namespace != after.Namespace {
		kinds = append(kinds, "namespace")
	}
	return kinds
}
