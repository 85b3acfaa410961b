package ko

import (
	"bytes"

	"tenon/internal/object"
	"tenon/kmod/internal/modsig"
	"tenon/kmod/internal/unpack"
)

// A Reader reads one module after another, reusing its memory. Its contents are
// those of the last.
type Reader struct {
	contents Contents
	file     object.Partial
	unpacked bytes.Buffer
	records  []record
	imports  []Import
	unbound  []object.Symbol
}

// Contents returns those of the last module.
func (r *Reader) Contents() *Contents { return &r.contents }

// Read describes the module at path under the given name. With sparse, it reads no
// more of the file than that takes. It calls use, if there is one, while the file
// is still open. A damaged ELF file is no error: see Module.Damage.
func (r *Reader) Read(name, path string, sparse bool, use func(*Module, *Contents)) (m *Module, err error) {
	if err := r.file.Open(path); err != nil {
		return nil, err
	}
	if sparse && object.IsELF(r.file.Data) {
		m = newModule(name)
		r.contents.Whole, r.contents.partial = nil, &r.file
		m.Damage = r.file.Parse(&r.contents.File, name)
		if m.Damage == nil {
			m.Damage = r.describe(m)
		}
	} else {
		r.file.LoadAll()
		m, err = r.Parse(name, r.file.Data)
	}
	if err == nil && use != nil {
		use(m, &r.contents)
	}
	if err := r.file.Close(); err != nil {
		return nil, err
	}
	return m, err
}

// Parse is Read for a whole file in memory.
func (r *Reader) Parse(name string, file []byte) (*Module, error) {
	m := newModule(name)
	m.Compression = unpack.CompressionOf(file)
	whole, err := unpack.Bytes(name, file, &r.unpacked)
	if err != nil {
		return nil, err
	}
	if m.Compression == unpack.XZ && len(file) > 7 {
		m.XZCheck = file[7]
	}
	r.contents.Whole, r.contents.partial = whole, nil
	body, _, _ := modsig.Split(whole)
	m.Damage = r.contents.Parse(name, body)
	if m.Damage == nil {
		m.Damage = r.describe(m)
	} else if !object.IsELF(whole) {
		return nil, m.Damage
	}
	return m, nil
}

func newModule(path string) *Module {
	name, _ := Name(path)
	return &Module{Path: path, Name: name, Imports: []Import{}, Exports: []Export{}}
}
