package tenon

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"tenon/internal/link"
	"tenon/internal/object"
)

// A Source is a file to load: on disk, in an [fs.FS] or in memory.
type Source struct {
	name     string
	fsys     fs.FS
	data     []byte
	inMemory bool
}

// File is the file at a path.
func File(path string) Source { return Source{name: path} }

// FSFile is a file in fsys, such as an [embed.FS].
func FSFile(fsys fs.FS, name string) Source { return Source{name: name, fsys: fsys} }

// Bytes is a file in memory, with a name for messages. The loader neither changes
// nor keeps the bytes.
func Bytes(name string, data []byte) Source { return Source{name: name, data: data, inMemory: true} }

func sourcesOf(names []string, source func(string) Source) []Source {
	sources := make([]Source, len(names))
	for i, name := range names {
		sources[i] = source(name)
	}
	return sources
}

// sibling returns the file with a name relative to the folder of s.
func (s Source) sibling(name string) Source {
	switch {
	case s.fsys != nil:
		return FSFile(s.fsys, path.Join(path.Dir(s.name), name))
	case filepath.IsAbs(name):
		return File(name)
	}
	// Cleaning the path would get ".." wrong where the folder is a link.
	dir, _ := filepath.Split(s.name)
	return File(dir + name)
}

func (s Source) onDisk() bool { return !s.inMemory && s.fsys == nil }

func (s Source) exists() bool {
	stat := os.Stat
	if s.fsys != nil {
		stat = func(name string) (fs.FileInfo, error) { return fs.Stat(s.fsys, name) }
	}
	_, err := stat(s.name)
	return !errors.Is(err, fs.ErrNotExist)
}

// reader keeps files open for the length of one load.
type reader struct{ mappings []object.Mapping }

func (r *reader) read(s Source) (object.Mapping, error) {
	switch {
	case s.inMemory:
		return object.Mapping{Data: s.data}, nil
	case s.fsys != nil:
		data, err := fs.ReadFile(s.fsys, s.name)
		return object.Mapping{Data: data}, err
	}
	m, err := object.Open(s.name)
	r.mappings = append(r.mappings, m)
	return m, err
}

// input also returns a descriptor from which the file can be mapped, or 0.
func (r *reader) input(s Source) (link.Input, int, error) {
	m, err := r.read(s)
	in := link.Input{Name: s.name, Data: m.Data}
	if !s.inMemory {
		in.Open = func(name string) ([]byte, error) {
			member, err := r.read(s.sibling(name))
			return member.Data, err
		}
	}
	return in, m.File, err
}

// keep hands over the mapping of the file with that descriptor, which it closes.
func (r *reader) keep(descriptor int) (kept object.Mapping) {
	i := slices.IndexFunc(r.mappings, func(m object.Mapping) bool { return m.File == descriptor })
	kept, r.mappings[i] = r.mappings[i], object.Mapping{File: descriptor}
	kept.File = 0
	return kept
}

func (r *reader) close() {
	for _, m := range r.mappings {
		m.Close()
	}
}
