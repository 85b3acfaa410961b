package kernel

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
)

func (k *Kernel) readTable() (*ko.Table, error) {
	if k.symvers != nil {
		content, err := k.symvers.Text()
		if err != nil {
			return nil, err
		}
		rows, err := ko.ParseSymvers(k.symvers.Name, content)
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			return ko.NewTable(rows, true), nil
		}
		if k.image == nil {
			return nil, text.ErrorIn(k.symvers.Name, "lists no exports")
		}
	}
	facts, err := k.Facts()
	if errors.Is(err, fs.ErrPermission) {
		return nil, text.ErrorIn(k.image.Name, "%w, and no other file lists the kernel's exports; "+
			"run as root, install the kernel's headers, or name its packages", fs.ErrPermission)
	}
	if err != nil {
		return nil, err
	}
	packaged, err := k.packages.exports()
	if err != nil {
		return nil, err
	}
	rows, err := ko.ParseSymvers(k.image.Name, facts.Exports)
	return ko.NewTable(append(rows, packaged...), k.packages.hasModules()), err
}

// Exports lists those of the kernel and, if they are known, of its own modules.
func (k *Kernel) Exports() (exports []ko.Export, withModules bool, err error) {
	table, err := k.Table()
	if err != nil {
		return nil, false, err
	}
	var own []ko.Export
	if withModules = k.KnowsModules(); withModules && !table.WithModules {
		if own, err = k.Tree.allExports(); err != nil {
			return nil, false, err
		}
	}
	listed := make([]*ko.Export, len(table.Rows))
	for i := range listed {
		listed[i] = &table.Rows[i]
	}
	slices.SortStableFunc(listed, func(a, b *ko.Export) int { return strings.Compare(a.Name, b.Name) })
	exports = make([]ko.Export, 0, len(listed)+len(own))
	for _, e := range listed {
		for ; len(own) > 0 && own[0].Name < e.Name; own = own[1:] {
			exports = append(exports, own[0])
		}
		exports = append(exports, *e)
	}
	return append(exports, own...), withModules, nil
}

// KnowsModules reports whether the exports of the kernel's own modules can be had.
func (k *Kernel) KnowsModules() bool {
	table, err := k.Table()
	return err == nil && table.WithModules || k.Tree != nil && k.Tree.hasOwn
}

func (k *Kernel) readSymbols() (*symlist.Map, error) {
	content, err := k.systemMap.Text()
	if err != nil && !errors.Is(err, fs.ErrPermission) { // it is often for root only
		return nil, err
	}
	m := new(symlist.Map)
	if content != "" {
		if m, err = symlist.ParseMap(k.systemMap.Name, content); err != nil {
			return nil, err
		}
	}
	if len(m.Symbols) == 0 && k.image != nil {
		image, err := k.Image()
		if err != nil {
			return nil, err
		}
		derived, err := image.SymbolMap()
		if err == nil {
			m, err = symlist.ParseMap(k.image.Name, object.View(derived))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(m.Symbols) == 0 {
		return nil, k.Lacks("the symbol map, from a real System.map or the image,")
	}
	if facts, err := k.Facts(); err == nil {
		m.Sections = facts.Sections
	}
	return m, nil
}
