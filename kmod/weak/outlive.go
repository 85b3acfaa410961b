package weak

import (
	"slices"
)

// Nobody says why a source was deleted. It outlives its kernel, but not the user's wish to be
// rid of it, so each update notes enough for the next one to tell the two apart.

// A lineage is what an update saw around a source.
type lineage struct {
	// WithKernel is set if the kernel that it was built for was installed.
	WithKernel bool `json:"with_kernel,omitempty"`
	// Orphan is set once it has gone along with that kernel.
	Orphan bool `json:"orphan,omitempty"`
	// Builds are the installed kernels that had a build of their own of the same driver.
	Builds []string `json:"builds,omitempty"`
	// DKMS is the NAME/VERSION of the driver that it was built from, Sources that driver's
	// source folder, and Registered is set if DKMS still knew of it.
	DKMS       string `json:"dkms,omitempty"`
	Sources    string `json:"dkms_sources,omitempty"`
	Registered bool   `json:"dkms_registered,omitempty"`
}

// A memory is one kernel's entry for a source.
type memory struct {
	entry
	folder *folder
	rest   string // "" if it is not carried
}

// observe brings the lineage of a source up to date.
func (all *sources) observe(s *source) {
	if s.isThere() {
		s.WithKernel = s.home != nil && s.home.isBootable()
	} else if all.defers(s.lineage) {
		return
	}
	s.Registered = all.driver(s.DKMS) != nil
	s.Builds = nil
	for _, other := range all.siblings(s.name, s.DKMS) {
		if other.isThere() && other.home != nil && other.home.isBootable() {
			s.Builds = append(s.Builds, other.home.release)
		}
	}
}

// siblings returns the sources that are builds of one driver's module.
func (all *sources) siblings(name, dkms string) []*source {
	return slices.DeleteFunc(slices.Clone(all.byName[name]), func(s *source) bool { return s.DKMS != dkms })
}

func (all *sources) driver(id string) *dkmsDriver {
	if i := slices.IndexFunc(all.dkms, func(d *dkmsDriver) bool { return d.id == id }); i >= 0 {
		return all.dkms[i]
	}
	return nil
}

// recall decides whether a source that cannot be read is still wanted, and if so reads what
// was kept of it.
func (all *sources) recall(s *source) (wanted bool) {
	for _, m := range s.memories {
		next, survives := all.fate(s, m.lineage)
		if !survives {
			continue
		}
		s.lineage, s.stamp, wanted = next, m.stamp, true
		if s.readKept(m) {
			break
		}
	}
	return wanted
}

func (all *sources) fate(s *source, last lineage) (next lineage, survives bool) {
	if s.home == nil || !s.isGone() { // its disk is not mounted, or it is damaged
		return last, true
	}
	last.Orphan = last.Orphan || last.WithKernel && !s.home.isStaying()
	if last.Orphan && !all.isWithdrawn(s, last) {
		return last, true
	}
	return last, all.defers(last) && last.WithKernel
}

// defers reports whether it is too early to tell. A package of modules depends on its kernel and
// so goes first: while one kernel leaves, the next may have lost its modules already.
func (all *sources) defers(l lineage) bool { return all.someLeave && l.DKMS == "" }

// isWithdrawn reports whether the user has removed the driver of an orphan.
func (all *sources) isWithdrawn(s *source, last lineage) bool {
	siblings := all.siblings(s.name, last.DKMS)
	if slices.ContainsFunc(siblings, (*source).isThere) {
		return false
	}
	if slices.ContainsFunc(siblings, func(other *source) bool { return other.removed }) {
		return true
	}
	lostOwnBuild := slices.ContainsFunc(all.folders, func(f *folder) bool {
		return f.isStaying() && slices.Contains(last.Builds, f.release)
	})
	switch {
	case last.DKMS == "":
		return lostOwnBuild
	case all.driver(last.DKMS) != nil:
		return false
	case last.Registered && (lostOwnBuild || last.Builds == nil):
		return true
	}
	// DKMS 3.0 forgets a driver along with the last kernel that it was built for.
	return !all.root.Has(last.Sources)
}
