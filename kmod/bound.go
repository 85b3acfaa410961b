package kmod

import (
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
)

// checkBound foretells what the guard of a bound module will say.
func (t *target) checkBound(v *Verdict, m *ko.Module) {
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
	v.refuse(stageInit, ENOEXEC, Problem{Kind: KindBoundElsewhere,
		Message: text.Printablef("it is bound to the addresses of %s", bound),
		Advice:  "Bind it for " + t.Label() + " with tenon kmod relink."})
}
