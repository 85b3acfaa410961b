package weak

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"tenon/kmod/internal/dkms"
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
func (all *sources) siblings(name, id string) []*source {
	return slices.DeleteFunc(slices.Clone(all.byName[name]), func(s *source) bool { return s.DKMS != id })
}

func (all *sources) driver(id string) *dkms.Driver {
	if i := slices.IndexFunc(all.drivers, func(d *dkms.Driver) bool { return d.ID == id }); i >= 0 {
		return all.drivers[i]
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

// keptFolder holds a kernel's spares of its sources. depmod does not look into a folder of
// this name, and the files are not named like modules.
const keptFolder = stateFolder + "/source"

func (e *entry) keptName() string {
	return fmt.Sprintf("%s-%08x-%d", moduleName(e.Source), e.Checksum, e.Modified)
}

// readKept reads the spare of a source, or the carried copy, which needs none.
func (s *source) readKept(m memory) bool {
	if s.load(m.folder.join(keptFolder, m.keptName())) == nil {
		return true
	}
	isCopy := m.folder.items[m.rest].digest != ""
	if isCopy && s.load(m.folder.join(weakFolder, m.rest)) == nil && crc32.ChecksumIEEE(s.Bytes()) == m.Checksum {
		return true
	}
	s.Module = nil
	return false
}

// A spare is a file to keep. It is on the disk already, unless host is "".
type spare struct {
	host string
	data []byte
}

// keep gives the folder the spares that it lacks. A hard link takes no room.
func (f *folder) keep(spares map[string]spare) error {
	for name, s := range spares {
		host := f.join(keptFolder, name)
		if _, err := os.Lstat(host); err == nil {
			continue
		}
		if err := makeFolder(filepath.Dir(host)); err != nil {
			return err
		}
		if s.host != "" && write(func() error { return os.Link(s.host, host) }) == nil {
			continue
		}
		if err := f.replace(host, s.data, true); err != nil {
			return err
		}
	}
	return nil
}

// dropSpares removes all but some. The next update tries again.
func (f *folder) dropSpares(except map[string]spare) {
	entries, err := os.ReadDir(f.join(keptFolder))
	for _, entry := range entries {
		if _, isWanted := except[entry.Name()]; !isWanted {
			_ = remove(f.join(keptFolder, entry.Name()))
		}
	}
	if err == nil && len(except) == 0 {
		_ = remove(f.join(keptFolder))
	}
}
