package kmod

import (
	"cmp"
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
		exports     []Export
		withModules bool
		err         error
	}
	parallel.For(len(kernels), func(i int) {
		sides[i].exports, sides[i].withModules, sides[i].err = kernels[i].usedExports(modules)
	})
	if err := cmp.Or(sides[0].err, sides[1].err); err != nil {
		return nil, false, err
	}
	changes, complete = []Change{}, sides[0].withModules && sides[1].withModules
	for before, after := sides[0].exports, sides[1].exports; len(before)+len(after) > 0; {
		var c Change
		if len(after) == 0 || len(before) > 0 && before[0].Name < after[0].Name {
			c.Symbol = before[0].Name
		} else {
			c.Symbol = after[0].Name
		}
		c.Old, before = takeExport(before, c.Symbol)
		c.New, after = takeExport(after, c.Symbol)
		inImage := c.Old != nil && c.Old.Owner == Vmlinux || c.New != nil && c.New.Owner == Vmlinux
		c.Kinds = changeKinds(c.Old, c.New)
		if c.Kinds != nil && (complete || inImage) {
			changes = append(changes, c)
		}
	}
	return changes, complete, nil
}

// takeExport takes all of a name from the front of a list. That of Vmlinux counts, or else the first.
func takeExport(exports []Export, name string) (e *Export, rest []Export) {
	for ; len(exports) > 0 && exports[0].Name == name; exports = exports[1:] {
		if e == nil || exports[0].Owner == Vmlinux {
			e = &exports[0]
		}
	}
	return e, exports
}

// usedExports is Exports for only those that some modules use, or all if there are none.
func (k *Kernel) usedExports(modules []*Module) (used []Export, withModules bool, err error) {
	if len(modules) == 0 {
		return k.Exports()
	}
	for _, m := range modules {
		for _, wanted := range ko.Of(m).Versioned() {
			found, err := kernel.Of(k).Find(kernel.Query{Symbol: wanted.Name, Likely: m.Depends})
			if err != nil {
				return nil, false, err
			}
			if found.Export != nil && found.AddOn == nil {
				used = append(used, *found.Export)
			}
		}
	}
	slices.SortStableFunc(used, func(a, b Export) int { return cmp.Compare(a.Name, b.Name) })
	return used, kernel.Of(k).KnowsModules(), nil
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
