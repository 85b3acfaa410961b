package kmod

import (
	"bytes"

	"tenon/internal/object"
	"tenon/kmod/internal/unpack"
)

// A reader reads one module after another, reusing its memory. Its contents are
// those of the last.
type reader struct {
	contents contents
	file     object.Partial
	unpacked bytes.Buffer
	records  []record
	imports  []Import
	unbound  []object.Symbol
}

// readFile returns the contents of a regular file.
func readFile(path string) ([]byte, error) {
	var file object.Partial
	if err := file.Open(path); err != nil {
		return nil, err
	}
	file.LoadAll()
	return file.Data, file.Close()
}

// read describes the module at path under the given name. With sparse, it reads no
// more of the file than that takes. It calls use, if there is one, while the file
// is still open. A damaged ELF file is no error: see Module.damage.
func (r *reader) read(name, path string, sparse bool, use func(*Module, *contents)) (m *Module, err error) {
	if err := r.file.Open(path); err != nil {
		return nil, err
	}
	if sparse && object.IsELF(r.file.Data) {
		m = newModule(name)
		r.contents.whole, r.contents.partial = nil, &r.file
		if m.damage = r.file.Parse(&r.contents.File, name); m.damage == nil {
			m.damage = r.describe(m)
		}
	} else {
		r.file.LoadAll()
		m, err = r.parse(name, r.file.Data)
	}
	if err == nil && use != nil {
		use(m, &r.contents)
	}
	if err := r.file.Close(); err != nil {
		return nil, err
	}
	return m, err
}

// parse is read for a whole file in memory.
func (r *reader) parse(name string, file []byte) (*Module, error) {
	m := newModule(name)
	m.Compression = unpack.CompressionOf(file)
	whole, err := unpack.Bytes(name, file, &r.unpacked)
	if err != nil {
		return nil, err
	}
	if m.Compression == XZ && len(file) > 7 {
		m.xzCheck = file[7]
	}
	r.contents.whole, r.contents.partial = whole, nil
	body, _, _ := splitSignature(whole)
	if m.damage = r.contents.Parse(name, body); m.damage == nil {
		m.damage = r.describe(m)
	} else if !object.IsELF(whole) {
		return nil, m.damage
	}
	return m, nil
}

func newModule(path string) *Module {
	name, _ := ModuleName(path)
	return &Module{Path: path, Name: name, Imports: []Import{}, Exports: []Export{}}
}
