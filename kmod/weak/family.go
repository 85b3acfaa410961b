package weak

import (
	"cmp"
	"slices"
	"strings"

	"tenon/kmod"
)

// release goes by the folder, since a package may ship a member that was built earlier.
func (s *source) release() string {
	if s.home != nil {
		return s.home.release
	}
	return s.Release()
}

func newestFirst(a, b *source) int {
	// Within a release, updates comes before extra, as it does for depmod.
	second := func(s *source) int {
		if strings.HasPrefix(s.relative, "updates/") {
			return 0
		}
		return 1
	}
	return cmp.Or(kmod.CompareReleases(b.release(), a.release()), cmp.Compare(second(a), second(b)))
}

// findFamilies gives each source its providers, and groups the sources by them.
func (all *sources) findFamilies() {
	type key struct{ release, symbol string }
	exporters := map[key]*source{}
	for _, s := range slices.Backward(all.usable) {
		for _, e := range s.Exports {
			exporters[key{s.release(), e.Name}] = s
		}
	}
	needs, related := map[*source][]*source{}, map[*source][]*source{}
	for _, s := range all.usable {
		for _, wanted := range s.Imports {
			if p := exporters[key{s.release(), wanted.Name}]; p != nil && p.name != s.name && !slices.Contains(needs[s], p) {
				needs[s] = append(needs[s], p)
				related[s] = append(related[s], p)
				related[p] = append(related[p], s)
			}
		}
	}
	grouped := map[*source]bool{}
	for _, s := range all.usable {
		s.providers = reach(s, needs, map[*source]bool{})[1:]
		if !grouped[s] {
			all.families = append(all.families, reach(s, related, grouped))
		}
	}
}

// reach returns s, then all that edges lead to from it and that has not been seen.
func reach(s *source, edges map[*source][]*source, seen map[*source]bool) []*source {
	found := []*source{s}
	seen[s] = true
	for i := 0; i < len(found); i++ {
		for _, next := range edges[found[i]] {
			if !seen[next] {
				seen[next] = true
				found = append(found, next)
			}
		}
	}
	return found
}
