package object

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// Files keeps the inputs of one job open until Close. It is safe for concurrent use.
type Files struct {
	lock sync.Mutex
	open []Mapping
}

// Open is the package's Open.
func (f *Files) Open(path string) (Mapping, error) {
	m, err := Open(path)
	f.lock.Lock()
	defer f.lock.Unlock()
	f.open = append(f.open, m)
	return m, err
}

// MembersOf returns an Archive.Open for the archive at a path.
func (f *Files) MembersOf(archive string) func(member string) ([]byte, error) {
	return func(member string) ([]byte, error) {
		path := Beside(archive, member)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, notRegular(path) // a FIFO would never answer
		}
		m, err := f.Open(path)
		return m.Data, err
	}
}

// Beside returns the path for a name that is relative to the folder of a file.
func Beside(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	dir, _ := filepath.Split(file) // cleaning would get ".." wrong where the folder is a link
	return dir + name
}

// Keep hands over the mapping of the file with that descriptor. Close still closes
// the descriptor.
func (f *Files) Keep(descriptor int) (kept Mapping) {
	f.lock.Lock()
	defer f.lock.Unlock()
	i := slices.IndexFunc(f.open, func(m Mapping) bool { return m.File == descriptor })
	kept, f.open[i] = f.open[i], Mapping{File: descriptor}
	kept.File = 0
	return kept
}

// Share returns the mapping that holds part, if there is one, to outlast Close. The caller closes it too.
func (f *Files) Share(part []byte) Mapping {
	f.lock.Lock()
	defer f.lock.Unlock()
	i := slices.IndexFunc(f.open, func(m Mapping) bool { return m.Holds(part) })
	if i < 0 {
		return Mapping{}
	}
	if f.open[i].others == nil {
		f.open[i].others = new(atomic.Int32)
	}
	shared := f.open[i]
	shared.others.Add(1)
	shared.File = 0
	return shared
}

// Close closes every file.
func (f *Files) Close() {
	for _, m := range f.open {
		m.Close()
	}
}
