package kmod

import (
	"maps"
	"slices"
	"strings"

	"tenon/internal/text"
)

// Dependants returns the installed modules that m could break by being installed too: those
// that use the module of its name, or a symbol that it exports as well. Ignored is as
// Options.IgnoreFolders.
func (k *Kernel) Dependants(m *Module, name string, ignored []string) ([]*Module, error) {
	t := k.tree
	if t == nil {
		return nil, nil
	}
	rivals := []string{name}
	for _, e := range m.Exports {
		table, err := k.table()
		if err != nil {
			return nil, err
		}
		found, err := k.lookup(table, query{symbol: e.Name, ignored: ignored})
		if err != nil {
			return nil, err
		}
		if found.Export != nil && found.Owner != Vmlinux && !slices.Contains(rivals, found.Owner) {
			rivals = append(rivals, found.Owner)
		}
	}
	var files []string
	for _, rival := range rivals {
		file, err := k.Pick(rival, ignored)
		if err != nil {
			return nil, err
		}
		if file != "" {
			files = append(files, file)
		}
	}
	if files == nil {
		return nil, nil
	}
	suspects, err := k.suspects(files, ignored)
	if err != nil {
		return nil, err
	}
	return t.importers(suspects, files)
}

// suspects returns the installed modules that may use some others. The index tells, unless
// it was made without those, or with modules that do not count.
func (k *Kernel) suspects(files, ignored []string) (found []string, err error) {
	t := k.tree
	unindexed := func(file string) bool {
		name, _ := ModuleName(file)
		return t.indexed()[name] != file
	}
	names := map[string]bool{}
	isExcluded := func(file string) bool { return isIgnored(file, ignored) }
	if slices.ContainsFunc(files, unindexed) || slices.ContainsFunc(slices.Collect(maps.Values(t.indexed())), isExcluded) {
		addOns, _ := t.addOns() // Pick has reported the error
		for name := range t.own() {
			names[name] = true
		}
		for name := range addOns.byName {
			names[name] = true
		}
	} else {
		content, _ := t.root.source(t.dir + "/modules.dep").text()
		for _, line := range text.Lines(content) {
			user, needs, _ := strings.Cut(line, ":")
			if slices.ContainsFunc(strings.Fields(needs), func(need string) bool { return slices.Contains(files, need) }) {
				name, _ := ModuleName(user)
				names[name] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		file, err := k.Pick(name, ignored)
		if err != nil {
			return nil, err
		}
		if file != "" {
			found = append(found, file)
		}
	}
	return found, nil
}

// importers opens those of the suspects that import from one of the providers. One that
// cannot be read does not load as it is.
func (t *moduleTree) importers(suspects, providers []string) (found []*Module, err error) {
	open := func(relative []string) []*openedModule {
		files := make([]ModuleFile, len(relative))
		for i := range files {
			files[i].Path = relative[i]
		}
		return t.openAll(files)
	}
	offering := open(providers)
	isOffered := func(wanted Import) bool {
		return slices.ContainsFunc(offering, func(p *openedModule) bool { return p.exports.index[wanted.Name] != nil })
	}
	for _, o := range open(suspects) {
		if o.err == nil && slices.ContainsFunc(o.Imports, isOffered) {
			m, err := OpenModule(o.Path)
			if err != nil {
				return nil, err
			}
			found = append(found, m)
		}
	}
	return found, nil
}
