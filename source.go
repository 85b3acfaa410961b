package tenon

import (
	"errors"
	"io/fs"
	"os"
	"path"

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
	if s.fsys != nil {
		return FSFile(s.fsys, path.Join(path.Dir(s.name), name))
	}
	return File(object.Beside(s.name, name))
}

// origin is what $ORIGIN stands for, or "" if the source has no folder.
func (s Source) origin() string {
	if s.inMemory {
		return ""
	}
	return s.sibling(".").name
}

// in returns the file in a folder that s has named, and which is in the same file system
// unless it is absolute.
func (s Source) in(dir, name string) Source {
	if s.fsys != nil && !path.IsAbs(dir) {
		return FSFile(s.fsys, path.Join(dir, name))
	}
	return File(dir + "/" + name)
}

func (s Source) onDisk() bool { return !s.inMemory && s.fsys == nil }

func (s Source) isRegularFile() bool {
	info, err := os.Stat(s.name)
	return s.onDisk() && err == nil && info.Mode().IsRegular()
}

func (s Source) exists() bool {
	stat := os.Stat
	if s.fsys != nil {
		stat = func(name string) (fs.FileInfo, error) { return fs.Stat(s.fsys, name) }
	}
	_, err := stat(s.name)
	return !errors.Is(err, fs.ErrNotExist)
}

// reader keeps files open for the length of one load.
type reader struct {
	object.Files
	borrowed []object.Mapping // the caller's bytes
}

// Close may be called again.
func (r *reader) Close() {
	r.Files.Close()
	r.Files, r.borrowed = object.Files{}, nil
}

func (r *reader) read(s Source) (object.Mapping, error) {
	switch {
	case s.inMemory:
		r.borrowed = append(r.borrowed, object.Mapping{Data: s.data})
		return object.Mapping{Data: s.data}, nil
	case s.fsys != nil:
		data, err := fs.ReadFile(s.fsys, s.name)
		return object.Mapping{Data: data}, err
	}
	return r.Open(s.name)
}

// input also returns a descriptor from which the file can be mapped, or 0.
func (r *reader) input(s Source) (link.Input, int, error) {
	m, err := r.read(s)
	in := link.Input{Name: s.name, Data: m.Data}
	if s.onDisk() {
		in.Open = r.MembersOf(s.name)
	} else if !s.inMemory {
		in.Open = func(name string) ([]byte, error) {
			member, err := r.read(s.sibling(name))
			return member.Data, err
		}
	}
	return in, m.File, err
}
