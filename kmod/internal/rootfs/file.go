package rootfs

import (
	"bytes"
	"os"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/unpack"
)

// A File is one of a kernel's files: on disk, or taken from a package.
type File struct {
	Name string
	Data []byte // nil on disk
	// Load is set instead of Data for a file that is still in its package.
	Load func() ([]byte, error)
}

// File returns the first of some paths in the root that is a file, or nil.
func (r Root) File(candidates ...string) *File {
	for _, candidate := range candidates {
		host, _ := r.Resolve(candidate)
		if info, err := os.Stat(host); err == nil && info.Mode().IsRegular() {
			return &File{Name: host}
		}
	}
	return nil
}

// Text returns the file's contents, unpacked. A nil file is empty.
func (f *File) Text() (_ string, err error) {
	if f == nil {
		return "", nil
	}
	data := f.Data
	if f.Load != nil {
		data, err = f.Load()
	} else if data == nil {
		data, err = object.ReadFile(f.Name)
	}
	if err == nil {
		data, err = unpack.Bytes(f.Name, data, new(bytes.Buffer))
	}
	return text.Decode(data), err
}
