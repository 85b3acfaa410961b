package kmod

import (
	"slices"

	"tenon/internal/parallel"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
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
		*ko.Table
		err error
	}
	parallel.For(len(kernels), func(i int) { sides[i].Table, sides[i].err = kernels[i].usedExports(modules) })
	var names []string
	for _, side := range sides {
		if side.err != nil {
			return nil, false, side.err
		}
		for _, e := range side.Rows {
			names = append(names, e.Name)
		}
	}
	slices.Sort(names)
	changes, complete = []Change{}, sides[0].WithModules && sides[1].WithModules
	for _, name := range slices.Compact(names) {
		c := Change{Symbol: name, Old: sides[0].Index[name], New: sides[1].Index[name]}
		inImage := c.Old != nil && c.Old.Owner == Vmlinux || c.New != nil && c.New.Owner == Vmlinux
		c.Kinds = changeKinds(c.Old, c.New)
		if c.Kinds != nil && (complete || inImage) {
			changes = append(changes, c)
		}
	}
	return changes, complete, nil
}

// usedExports returns the exports that some modules use, or all if there are none.
func (k *Kernel) usedExports(modules []*Module) (*ko.Table, error) {
	if len(modules) == 0 {
		exports, withModules, err := k.Exports()
		return ko.NewTable(exports, withModules), err
	}
	var used []Export
	for _, m := range modules {
		for _, wanted := range ko.Of(m).Versioned() {
			found, err := kernel.Of(k).Find(kernel.Query{Symbol: wanted.Name, Likely: m.Depends})
			if err != nil {
				return nil, err
			}
			if found.Export != nil && found.AddOn == nil {
				used = append(used, *found.Export)
			}
		}
	}
	return ko.NewTable(used, kernel.Of(k).KnowsModules()), nil
}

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
