package weak

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tenon/internal/text"
)

// plan fills in what one kernel should have.
func (k *KernelPlan) plan(all *sources, options *Options) error {
	c := &chooser{options: options, check: k.checkOptions(options), folder: k.folder, byName: map[string][]*candidate{}}
	c.check.IgnoreFolders = k.absent(all)
	k.next.Entries, k.spares = map[string]entry{}, map[string]spare{}
	placed, err := k.nominate(c, all)
	if err != nil {
		return err
	}
	chosen, err := c.choose()
	if err != nil {
		return err
	}
	k.remember(c.check, chosen)
	for _, m := range chosen {
		placed[m.name] = k.place(m, all)
	}
	for name, candidates := range c.byName {
		if _, ok := placed[name]; !ok {
			placed[name] = k.adviseRebuild(candidates[0].leftOut(), candidates[0].source)
		}
	}
	k.holdIdle(all, placed)
	if !options.namesFiles() {
		if err := k.placeWanted(all.wanted(options), placed, c.check.IgnoreFolders); err != nil {
			return err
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

// place notes what a chosen candidate takes.
func (k *KernelPlan) place(m *candidate, all *sources) Placement {
	p := Placement{State: Linked, Source: m.inRoot}
	if !m.withheld {
		p.Path, p.State = k.folder.weakPath(m.rest), k.carry(m, all)
	}
	switch {
	case m.standing == loses:
		p.State, p.Advice = Shadowed, k.overrideAdvice(weakFolder+"/"+m.rest)
		p.Reason = text.Printablef("depmod picks %s", m.rival)
	case m.standing == ties:
		k.pinned = append(k.pinned, override(weakFolder+"/"+m.rest))
		p.Advice = k.overrideAdvice(weakFolder + "/" + m.rest)
		p.Reason = text.Printablef("depmod may pick %s instead", m.rival)
	case m.isGone() && !m.Orphan:
		p.Advice = "If it is gone for good, run: " + removeCommand(m.inRoot)
		p.Reason = text.Printablef("%s is missing, so the kernel keeps a copy", m.inRoot)
	}
	return p
}

// carry adds the entry for a candidate, and the change that it takes.
func (k *KernelPlan) carry(m *candidate, all *sources) State {
	f := k.folder
	now, before := f.items[m.rest], f.record.Entries[m.rest]
	e, state := m.entry(), Linked
	change := Change{Path: f.weakPath(m.rest), Source: m.inRoot, rest: m.rest, data: m.forms[0].copy}
	linked := now.target != "" && all.find(now.target) == m.source
	switch {
	case change.data != nil:
		state, change.Action, e.Copy = Relinked, Relink, digest(change.data)
		k.spares[e.keptName()] = spare{m.host, m.file}
	case all.shelter || !m.isThere():
		change.Action, change.data, e.Copy = Link, m.file, m.digest()
	default:
		k.spares[e.keptName()] = spare{m.host, m.file}
		if !linked {
			change.Action = Link
		} else if before.Source != e.Source || before.Checksum != e.Checksum {
			change.Action = Refresh
		}
	}
	if change.Action != "" && (e.Copy == "" || e.Copy != now.digest) {
		k.Changes = append(k.Changes, change)
	}
	// A link that is not on record is another tool's, so to add it again is to upgrade it.
	adopted := before.Source == "" && linked && !f.record.Unfinished
	replaced := before.Source == e.Source && before.stamp != e.stamp
	e.Upgraded = m.upgraded || m.added && (replaced || adopted)
	k.next.Entries[m.rest] = e
	return state
}

func (s *source) entry() entry { return entry{Source: s.inRoot, stamp: s.stamp, lineage: s.lineage} }

// holdIdle keeps on record the sources that the kernel cannot use now, and that no later
// update would find by itself.
func (k *KernelPlan) holdIdle(all *sources, placed map[string]Placement) {
	for _, s := range slices.Concat(all.usable, all.missing) {
		known := s.added || slices.ContainsFunc(s.memories, func(m memory) bool { return m.folder == k.folder })
		p := placed[s.name]
		carried := p.Source == s.inRoot && strings.HasPrefix(p.Path, k.folder.weakPath("")+"/")
		if !known || carried || s.home != nil && (s.isThere() || p.State.Ready()) {
			continue
		}
		e := s.entry()
		k.next.Idle = append(k.next.Idle, e)
		if s.Module != nil {
			k.spares[e.keptName()] = spare{s.host, s.file}
			k.keepUsage(s, all)
		}
	}
}

// conclude adds the removals, and what must follow from the changes.
func (k *KernelPlan) conclude(all *sources) {
	f := k.folder
	k.Changes = append(k.Changes, f.removals(k.next.Entries)...)
	slices.SortFunc(k.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	var changed []string
	for _, change := range k.Changes {
		changed = append(changed, moduleName(change.rest))
	}
	for rest := range f.record.Entries {
		if _, ok := k.next.Entries[rest]; !ok { // perhaps deleted by hand, and still in the indexes
			changed = append(changed, moduleName(rest))
		}
	}
	for _, s := range all.named {
		if s.home == f {
			changed = append(changed, s.name)
		}
	}
	for _, p := range k.Modules {
		if p.State.Ready() && f.misindexed(p) != "" {
			changed = append(changed, p.Module)
		}
	}
	k.Depmod = len(changed) > 0 || f.record.Unfinished
	k.next.Stale = slices.Compact(slices.Sorted(slices.Values(append(changed, f.record.Stale...))))
}

// misindexed says why modprobe would not load a placement's file, or returns "".
func (f *folder) misindexed(p Placement) string {
	picked, needs := f.index().Lookup(p.Module)
	if f.inRoot+"/"+picked != p.Path {
		return text.Printablef("modprobe finds %s", cmp.Or(picked, "no such module"))
	}
	for _, file := range needs {
		if !f.root.Has(f.inRoot + "/" + file) {
			return text.Printablef("modprobe would first load %s, which is gone", file)
		}
	}
	return ""
}
