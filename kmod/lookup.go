package kmod

import (
	"cmp"
	"errors"
	"os"
	"slices"
)

// A query asks for an export of the kernel or of an installed module.
type query struct {
	symbol string
	// likely names modules to try before all are searched.
	likely []string
	// replaced reports the modules that do not count. It may be nil.
	replaced func(module string) bool
	ignored  []string // as in Options.IgnoreFolders
}

// An answer has a nil Export if there is none.
type answer struct {
	*Export
	addOn *Module // the owner, unless it came with the kernel
	// former is a module of the kernel's own that would export the symbol, had it
	// not been replaced or left out.
	former string
}

func (k *Kernel) lookup(table *exportTable, q query) (answer, error) {
	row := table.index[q.symbol]
	if q.replaced == nil {
		q.replaced = func(string) bool { return false }
	}
	switch {
	case row != nil && row.Owner == Vmlinux:
		return answer{Export: row}, nil
	case k.tree != nil:
		return k.tree.lookup(table, row, q)
	case row != nil && q.replaced(row.Owner):
		return answer{former: row.Owner}, nil
	}
	return answer{Export: row}, nil
}

func (t *moduleTree) lookup(table *exportTable, row *Export, q query) (found answer, err error) {
	addOns, err := t.addOns()
	if err != nil {
		return found, err
	}
	// try asks the module that depmod would pick for a name.
	try := func(name string) bool {
		if name == "" || q.replaced(name) {
			return false
		}
		if a, ok := t.addOnFor(addOns, name, q.ignored); ok {
			o := t.open(nil, a.ModuleFile) // one that cannot be read exports nothing
			found = answer{Export: o.exports.index[q.symbol], addOn: o.Module}
		} else if table.withModules {
			if row != nil && row.Owner == name && t.isInstalled(name) {
				found = answer{Export: row}
			}
		} else if file, ok := t.ownFile(name); ok {
			o := t.open(nil, file)
			if found = (answer{Export: o.exports.index[q.symbol]}); !errors.Is(o.err, os.ErrNotExist) {
				err = cmp.Or(err, o.err)
			}
		}
		return found.Export != nil
	}
	owner := ""
	if row != nil {
		owner = row.Owner
	} else if !table.withModules {
		owner = t.owners()[q.symbol]
	}
	if try(owner) || slices.ContainsFunc(q.likely, try) || slices.ContainsFunc(addOns.all, func(a addOn) bool { return try(a.name) }) {
		return found, nil
	}
	if !table.withModules && t.owners() == nil { // depmod has not run yet
		all, _ := t.allExports()
		if e := all.index[q.symbol]; e != nil {
			if owner = e.Owner; try(owner) {
				return found, nil
			}
		}
	}
	return answer{former: owner}, err
}

// isInstalled reports whether one of the kernel's own modules is there, as some
// come in a package of their own. Where there are only headers, all count as there.
func (t *moduleTree) isInstalled(name string) bool {
	_, ok := t.ownFile(name)
	return ok || len(t.own()) == 0
}
