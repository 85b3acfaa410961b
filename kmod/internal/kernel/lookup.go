package kernel

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"tenon/kmod/internal/ko"
)

// A Query asks for an export of the kernel or of an installed module.
type Query struct {
	Symbol string
	// Likely names modules to try before all are searched.
	Likely []string
	// Replaced reports the modules that do not count. It may be nil.
	Replaced func(module string) bool
	Ignored  []string // as in Options.IgnoreFolders
}

// An Answer has a nil Export if there is none.
type Answer struct {
	*ko.Export
	AddOn *ko.Module // the owner, unless it came with the kernel
	// Former is a module of the kernel's own that would export the symbol, had it
	// not been replaced or left out.
	Former string
}

// Find searches the table of exports, and the modules that depmod would pick.
func (k *Kernel) Find(q Query) (Answer, error) {
	table, err := k.Table()
	if err != nil {
		return Answer{}, err
	}
	row := table.Index[q.Symbol]
	if q.Replaced == nil {
		q.Replaced = func(string) bool { return false }
	}
	switch {
	case row != nil && row.Owner == ko.Vmlinux:
		return Answer{Export: row}, nil
	case k.Tree != nil:
		return k.Tree.lookup(table, row, q)
	case row != nil && (q.Replaced(row.Owner) || k.packages.lacks(row.Owner)):
		return Answer{Former: row.Owner}, nil
	}
	return Answer{Export: row}, nil
}

func (t *Tree) lookup(table *ko.Table, row *ko.Export, q Query) (found Answer, err error) {
	addOns, err := t.addOns()
	if err != nil {
		return found, err
	}
	// try asks the module that depmod would pick for a name.
	try := func(name string) bool {
		if name == "" || q.Replaced(name) {
			return false
		}
		if a, ok := t.addOnFor(addOns, name, q.Ignored); ok {
			o := t.open(nil, a.ModuleFile) // one that cannot be read exports nothing
			found = Answer{Export: o.exports.Index[q.Symbol], AddOn: o.Module}
		} else if table.WithModules {
			if row != nil && row.Owner == name && t.isInstalled(name) {
				found = Answer{Export: row}
			}
		} else if file, ok := t.OwnFile(name); ok {
			o := t.open(nil, file)
			found = Answer{Export: o.exports.Index[q.Symbol]}
			if !errors.Is(o.err, os.ErrNotExist) {
				err = cmp.Or(err, o.err)
			}
		}
		return found.Export != nil
	}
	owner := ""
	if row != nil {
		owner = row.Owner
	} else if !table.WithModules {
		owner = t.Owners()[q.Symbol]
	}
	if try(owner) || slices.ContainsFunc(q.Likely, try) ||
		slices.ContainsFunc(addOns.all, func(a addOn) bool { return try(a.name) }) {
		return found, nil
	}
	if !table.WithModules && t.Owners() == nil { // depmod has not run yet
		all, _ := t.allExports()
		if i, ok := slices.BinarySearchFunc(all, ko.Export{Name: q.Symbol}, byName); ok {
			owner = all[i].Owner
			if try(owner) {
				return found, nil
			}
		}
	}
	return Answer{Former: owner}, err
}

// isInstalled reports whether one of the kernel's own modules is there, as some
// come in a package of their own. Where there are only headers, all count as there.
func (t *Tree) isInstalled(name string) bool {
	_, ok := t.OwnFile(name)
	return ok || len(t.own()) == 0
}

// Pick returns the installed module that depmod would pick for a name, as a path
// below the kernel's folder, or "". Ignored is as Options.IgnoreFolders.
func (k *Kernel) Pick(name string, ignored []string) (string, error) {
	if k.Tree == nil {
		return "", nil
	}
	addOns, err := k.Tree.addOns()
	if err != nil {
		return "", err
	}
	if a, ok := k.Tree.addOnFor(addOns, name, ignored); ok {
		return a.Path, nil
	}
	own, _ := k.Tree.OwnFile(name)
	return own.Path, nil
}
