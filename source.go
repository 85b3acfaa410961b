package tenon

import (
	"io/fs"
	"path"
	"path/filepath"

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

// reader keeps files open for the length of one load.
type reader struct{ mappings []object.Mapping }

func (r *reader) read(s Source) ([]byte, error) {
	switch {
	case s.inMemory:
		return s.data, nil
	case s.fsys != nil:
		return fs.ReadFile(s.fsys, s.name)
	}
	m, err := object.Open(s.name)
	r.mappings = append(r.mappings, m)
	return m.Data, err
}

func (r *reader) input(s Source) (link.Input, error) {
	data, err := r.read(s)
	in := link.Input{Name: s.name, Data: data}
	if !s.inMemory {
		in.Open = func(member string) ([]byte, error) { return r.read(s.sibling(member)) }
	}
	return in, err
}

func (r *reader) close() {
	for _, m := range r.mappings {
		m.Close()
	}
}
