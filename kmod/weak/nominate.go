package weak

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/depmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/rootfs"
)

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
		if s.home == k.folder && !s.isThere() {
			absent = append(absent, s.relative)
		}
	}
	return absent
}

// scope returns the names that the plan is limited to, or nil.
func (k *KernelPlan) scope(all *sources, options *Options) map[string]bool {
	if !options.namesFiles() {
		return nil
	}
	names := map[string]bool{}
	for _, s := range all.named {
		names[s.name] = true
	}
	for rest := range k.folder.items {
		names[moduleName(rest)] = true
	}
	for _, m := range k.folder.memories() {
		names[moduleName(m.Source)] = true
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
	order, err := depmod.ReadOrder(all.root, k.Release)
	if err != nil {
		return nil, err
	}
	places := k.folder.places(all)
	placed, scope := map[string]Placement{}, k.scope(all, c.options)
	candidates := map[*source]*candidate{}
	for _, s := range all.usable {
		if scope != nil && !scope[s.name] {
			continue
		}
		m := &candidate{source: s, rest: cmp.Or(places[s], s.rest)}
		if all.shelter {
			m.rest = sheltered(m.rest)
		}
		if m.rival, err = kernel.Of(k.folder.kernel).Pick(s.name, c.check.IgnoreFolders); err != nil {
			return nil, err
		}
		if p := k.forestall(m); p.State == "" {
			k.rank(m, order)
			k.keepUsage(s, all)
			candidates[s] = m
		} else if placed[s.name].State == "" {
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
		m.providers = among(m.source.providers)
		c.byName[m.name] = append(c.byName[m.name], m)
	}
	for _, family := range all.families {
		c.families = append(c.families, among(family))
	}
	return placed, nil
}

// places returns where sources are carried now. They stay there, as an override may name it.
func (f *folder) places(all *sources) map[*source]string {
	places := map[*source]string{}
	for _, rest := range slices.Sorted(maps.Keys(f.items)) {
		places[all.find(f.sourceOf(rest))] = rest
	}
	return places
}

// forestall returns the placement of a module that is not to be carried even if it fits.
func (k *KernelPlan) forestall(m *candidate) Placement {
	f := k.folder
	p := Placement{State: Shadowed, Source: m.inRoot}
	switch obstacle := f.obstacle(m.rest); {
	case isRealBuild(m.rival):
		return f.built(m.rival)
	case m.home == f && m.isThere():
		p.Path = m.inRoot
		p.Reason = text.Printablef("depmod picks %s", cmp.Or(m.rival, "nothing from that folder"))
		p.Advice = k.overrideAdvice(m.relative)
	case f.builtIn()[m.name]:
		p.Reason = "the kernel has a driver of this name built in"
		p.Advice = "Boot another kernel, or remove the driver: " + removeCommand(m.inRoot)
	case obstacle != "":
		p.Reason = text.Printablef("%s is in the way, and is not tenon's to replace", f.weakPath(obstacle))
		p.Advice = "Move it away, then run: " + k.updateCommand()
	default:
		return Placement{}
	}
	return p
}

// isRealBuild reports whether a path below a kernel's folder is neither the kernel's own nor carried.
func isRealBuild(relative string) bool {
	top, _, _ := strings.Cut(relative, "/")
	return relative != "" && top != "kernel" && top != weakFolder
}

func (f *folder) built(relative string) Placement {
	return Placement{State: Built, Path: f.inRoot + "/" + relative, Source: f.inRoot + "/" + relative}
}

// rank gives a candidate its standing against its rival.
func (k *KernelPlan) rank(m *candidate, order *depmod.Order) {
	rank, searched := order.Rank(weakFolder + "/" + m.rest)
	if !searched {
		m.refusal = text.Printablef("depmod does not search %s", path.Dir(k.folder.weakPath(m.rest)))
	}
	if m.rival == "" {
		return
	}
	rivalRank, _ := order.Rank(m.rival)
	m.standing = ties + standing(cmp.Compare(rank, rivalRank))
	// A toss of the coin must not put an older driver in the place of the kernel's own. But
	// one that has won it before keeps its place.
	if picked, _ := k.folder.index().Lookup(m.name); m.standing == ties && !strings.HasPrefix(picked, weakFolder+"/") {
		m.standing, m.withheld = loses, true
	}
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

// needsShelter reports whether carried modules must be copies under other names. DKMS installs
// nothing where it finds a file of the module's own name and version, and both it and dpkg
// replace and delete files without notice. With dpkg, DKMS can arrive at any time.
func needsShelter(root rootfs.Root, tree string) bool {
	return root.Has(tree) || root.Has("/var/lib/dpkg")
}

// sheltered turns foo.ko.xz into foo.weak.ko.xz, which is still foo to depmod and modprobe.
func sheltered(rest string) string {
	dir, base := path.Split(rest)
	stem, suffix, _ := strings.Cut(base, ".")
	return dir + stem + ".weak." + strings.TrimPrefix(suffix, "weak.")
}
