package kernel

import (
	"maps"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
)

// Dependants returns the files of the installed modules that a module could break by being installed too: those
// that use the module of its name, or a symbol that it exports as well. Ignored is as
// Options.IgnoreFolders.
func (k *Kernel) Dependants(name string, exports []ko.Export, ignored []string) ([]string, error) {
	t := k.Tree
	if t == nil {
		return nil, nil
	}
	rivals := []string{name}
	for _, e := range exports {
		found, err := k.Find(Query{Symbol: e.Name, Ignored: ignored})
		if err != nil {
			return nil, err
		}
		if found.Export != nil && found.Owner != ko.Vmlinux && !slices.Contains(rivals, found.Owner) {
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
	return t.importers(suspects, files), nil
}

// suspects returns the installed modules that may use some others. The index tells, unless
// it was made without those, or with modules that do not count.
func (k *Kernel) suspects(files, ignored []string) (found []string, err error) {
	t := k.Tree
	unindexed := func(file string) bool {
		name, _ := ko.Name(file)
		return t.indexed()[name] != file
	}
	names := map[string]bool{}
	isExcluded := func(file string) bool { return isIgnored(file, ignored) }
	if slices.ContainsFunc(files, unindexed) ||
		slices.ContainsFunc(slices.Collect(maps.Values(t.indexed())), isExcluded) {
		addOns, _ := t.addOns() // Pick has reported the error
		for name := range t.own() {
			names[name] = true
		}
		for name := range addOns.byName {
			names[name] = true
		}
	} else {
		content, _ := t.root.File(t.dir + "/modules.dep").Text()
		for _, line := range text.Lines(content) {
			user, needs, _ := strings.Cut(line, ":")
			isAmong := func(need string) bool { return slices.Contains(files, need) }
			if slices.ContainsFunc(strings.Fields(needs), isAmong) {
				name, _ := ko.Name(user)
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

// importers returns the host paths of those of the suspects that import from one of the providers. One that
// cannot be read does not load as it is.
func (t *Tree) importers(suspects, providers []string) (found []string) {
	open := func(relative []string) []*OpenedModule {
		files := make([]rootfs.ModuleFile, len(relative))
		for i := range files {
			files[i].Path = relative[i]
		}
		return t.OpenAll(files)
	}
	offering := open(providers)
	isOffered := func(wanted ko.Import) bool {
		return slices.ContainsFunc(offering, func(p *OpenedModule) bool { return p.exports.Index[wanted.Name] != nil })
	}
	for _, o := range open(suspects) {
		if o.err == nil && slices.ContainsFunc(o.Imports, isOffered) {
			found = append(found, o.Path)
		}
	}
	return found
}
