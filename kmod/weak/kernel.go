package weak

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"tenon/internal/text"
)

// plan fills in what one kernel should have.
func (k *KernelPlan) plan(all *sources, options *Options) error {
	c := &chooser{kernel: k.kernel, options: options, check: options.Check, folder: k.folder, byName: map[string][]*candidate{}}
	c.check.Each, c.check.IgnoreFolders, c.check.Certificates = false, k.absent(all), k.trusted(options)
	placed, err := k.nominate(c, all)
	if err != nil {
		return err
	}
	chosen, err := c.choose()
	if err != nil {
		return err
	}
	k.remember(c.check.Certificates, chosen)
	k.wanted = map[string]entry{}
	for _, m := range chosen {
		placed[m.name] = k.place(m, all)
	}
	for name, candidates := range c.byName {
		if _, ok := placed[name]; !ok {
			placed[name] = candidates[0].leftOut()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(placed)) {
		p := placed[name]
		p.Module, p.Kernel = name, k.Release
		k.Modules = append(k.Modules, p)
	}
	k.conclude(all)
	return nil
}

// absent lists the kernel's modules that a verdict must not count on.
func (k *KernelPlan) absent(all *sources) []string {
	absent := []string{weakFolder}
	if slices.ContainsFunc(k.folder.foreign, isModule) {
		absent = nil
		for rest := range k.folder.items {
			absent = append(absent, weakFolder+"/"+rest)
		}
	}
	for _, s := range all.named {
		if s.home == k.folder && !slices.Contains(all.usable, s) {
			absent = append(absent, s.relative)
		}
	}
	return absent
}

// scope returns the names that the plan is limited to, or nil.
func (k *KernelPlan) scope(all *sources, options *Options) map[string]bool {
	if options.Added == nil && options.Removed == nil {
		return nil
	}
	names := map[string]bool{}
	for _, s := range all.named {
		names[s.name] = true
	}
	for _, carried := range [][]string{slices.Collect(maps.Keys(k.folder.items)), slices.Collect(maps.Keys(k.folder.record.Entries))} {
		for _, rest := range carried {
			names[moduleName(rest)] = true
		}
	}
	for size := 0; size != len(names); {
		size = len(names)
		for _, s := range all.usable {
			if names[s.name] {
				for _, name := range s.Depends {
					names[name] = true
				}
				for _, p := range s.providers {
					names[p.name] = true
				}
			}
		}
	}
	return names
}

// nominate gives the chooser its candidates, and returns the placements of the names
// that need none.
func (k *KernelPlan) nominate(c *chooser, all *sources) (map[string]Placement, error) {
	order, err := all.root.SearchOrder(k.Release)
	if err != nil {
		return nil, err
	}
	places := map[*source]string{} // a link stays where it is, as an override may name it
	for _, rest := range slices.Sorted(maps.Keys(k.folder.items)) {
		places[all.find(k.folder.items[rest].target)] = rest
	}
	placed, scope := map[string]Placement{}, k.scope(all, c.options)
	candidates := map[*source]*candidate{}
	for _, s := range all.usable {
		if scope != nil && !scope[s.name] {
			continue
		}
		m := &candidate{source: s, rest: cmp.Or(places[s], s.rest)}
		if m.rival, err = k.kernel.Pick(s.name, c.check.IgnoreFolders); err != nil {
			return nil, err
		}
		p := Placement{State: Shadowed, Source: s.inRoot}
		rank, searched := order.Rank(weakFolder + "/" + m.rest)
		switch obstacle := k.folder.obstacle(m.rest); {
		case s.home == k.folder && m.rival == s.relative:
			placed[s.name], k.built = Placement{State: Built, Path: s.inRoot, Source: s.inRoot}, append(k.built, s)
			continue
		case s.home == k.folder:
			p.Path, p.Reason = s.inRoot, text.Printablef("depmod picks %s", cmp.Or(m.rival, "nothing from that folder"))
		case obstacle != "":
			p.Reason = text.Printablef("%s is in the way, and is not tenon's to replace", k.folder.weakPath(obstacle))
		case !searched:
			m.refusal = text.Printablef("depmod does not search %s", path.Dir(k.folder.weakPath(m.rest)))
			fallthrough
		default:
			if rivalRank, _ := order.Rank(m.rival); m.rival != "" {
				m.standing = ties + standing(cmp.Compare(rank, rivalRank))
			}
			candidates[s] = m
			continue
		}
		if _, ok := placed[s.name]; !ok {
			placed[s.name] = p
		}
	}
	maps.DeleteFunc(candidates, func(s *source, _ *candidate) bool { return placed[s.name].State != "" })
	among := func(sources []*source) (found []*candidate) {
		for _, s := range sources {
			if m := candidates[s]; m != nil {
				found = append(found, m)
			}
		}
		return found
	}
	for _, m := range among(all.usable) {
		m.providers, c.byName[m.name] = among(m.source.providers), append(c.byName[m.name], m)
	}
	for _, family := range all.families {
		c.families = append(c.families, among(family))
	}
	return placed, nil
}

// obstacle returns what keeps a module from a place in weak-updates, or "".
func (f *folder) obstacle(rest string) string {
	for _, other := range f.foreign {
		if strings.HasPrefix(rest, other+"/") || isModule(other) && moduleName(other) == moduleName(rest) {
			return other
		}
	}
	if _, ours := f.items[rest]; !ours {
		if _, err := os.Lstat(f.join(weakFolder, rest)); err == nil {
			return rest
		}
	}
	return ""
}

// place notes what a chosen candidate takes.
func (k *KernelPlan) place(m *candidate, all *sources) Placement {
	p := Placement{State: Linked, Path: k.folder.weakPath(m.rest), Source: m.inRoot}
	now, before := k.folder.items[m.rest], k.folder.record.Entries[m.rest]
	e, action := entry{Source: m.inRoot, stamp: m.stamp}, Action("")
	data := m.forms[0].copy
	linked := now.target != "" && all.find(now.target) == m.source
	switch {
	case data != nil:
		if p.State, e.Copy = Relinked, digest(data); now.digest != e.Copy {
			action = Relink
		}
	case !linked:
		action = Link
	case before.Source != e.Source || before.Checksum != e.Checksum:
		action = Refresh
	}
	// A link that is not on record is another tool's, so to add it again is to upgrade it.
	replaced := before.Source == e.Source && before.stamp != e.stamp || before.Source == "" && linked && !k.folder.record.Unfinished
	e.Upgraded = !m.removed && (m.upgraded || m.added && replaced)
	if k.wanted[m.rest] = e; action != "" {
		k.Changes = append(k.Changes, Change{action, p.Path, p.Source, m.rest, data})
	}
	switch m.standing {
	case loses:
		p.State, p.Reason = Shadowed, text.Printablef("depmod picks %s", m.rival)
	case ties:
		p.Reason = text.Printablef("depmod may pick %s instead; rank %s in depmod.d", m.rival, weakFolder)
	}
	return p
}

// conclude adds the removals, and what must follow from the changes.
func (k *KernelPlan) conclude(all *sources) {
	f := k.folder
	k.Changes = append(k.Changes, f.removals(k.wanted)...)
	slices.SortFunc(k.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	var changed []string
	for _, change := range k.Changes {
		changed = append(changed, moduleName(change.rest))
	}
	for rest := range f.record.Entries {
		if _, ok := k.wanted[rest]; !ok { // perhaps deleted by hand, and still in the indexes
			changed = append(changed, moduleName(rest))
		}
	}
	for _, s := range all.named {
		if s.home == f {
			changed = append(changed, s.name)
		}
	}
	k.Depmod = len(changed) > 0 || f.record.Unfinished
	k.stale = slices.Compact(slices.Sorted(slices.Values(append(changed, f.record.Stale...))))
}
