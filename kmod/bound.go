package kmod

import "tenon/internal/text"

// A module that holds the addresses of one kernel build names it in .modinfo, under
// these keys. Its guard fails on any other build.
const (
	InfoBoundRelease = "tenon_bound_release"
	InfoBoundVersion = "tenon_bound_version"
)

// checkBound foretells what the guard of a bound module will say.
func (t *target) checkBound(v *Verdict, m *Module) {
	if m.Bound == (Build{}) {
		return
	}
	build, _ := t.Build()
	if build.Version == "" {
		if t.Release == "" || t.Release == m.Bound.Release {
			v.skip("bound-build")
			return
		}
		build.Release = t.Release
	}
	if build == m.Bound {
		return
	}
	bound := m.Bound.Release
	if build.Release == bound {
		bound = "another build of " + bound + " (" + m.Bound.Version + ")"
	}
	v.refuse(stageInit, ENOEXEC, Problem{Kind: "bound-elsewhere", Message: text.Printablef("it is bound to the addresses of %s", bound),
		Advice: "Bind it for " + t.label() + " with tenon kmod relink."})
}
