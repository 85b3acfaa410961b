package ko

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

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
	if sparse && object.IsELF(r.file.Data) && !hasOddHeader(r.file.Data) {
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
	if m.Compression != unpack.Uncompressed {
		file, m.Packing = packingOf(m.Compression, file)
	}
	whole, err := unpack.Bytes(name, file, &r.unpacked)
	if err != nil {
		return nil, err
	}
	r.contents.Whole, r.contents.partial = whole, nil
	body, _, _ := modsig.Split(whole)
	if hasOddHeader(body) {
		body = withPlainHeader(body)
	}
	m.Damage = r.contents.Parse(name, body)
	if m.Damage == nil {
		m.Damage = r.describe(m)
	} else if !object.IsELF(whole) {
		return nil, m.Damage
	}
	return m, nil
}

// packingOf also returns the stream, without what was appended to it.
func packingOf(kind unpack.Compression, file []byte) (stream []byte, p Packing) {
	stream, _, _ = modsig.Split(file)
	p.SignedAfter = len(stream) < len(file)
	const gzipFields = 0x16 // a checksum, extra data or a comment
	p.ExtraFields = kind == unpack.Gzip && len(file) > 3 && file[3]&gzipFields != 0
	if kind == unpack.XZ {
		p.XZOptions = unpack.OptionsOfXZ(stream)
	}
	return stream, p
}

// Offsets in the header of a 64-bit ELF file.
const machineField, segmentsField, sectionSizeField, headerSize = 18, 56, 58, 64

// hasOddHeader reports whether a module is damaged only where the loaders of x86-64 and arm64 do not
// look: they take the class and byte order for granted, and no segments.
func hasOddHeader(file []byte) bool {
	if len(file) < headerSize || binary.LittleEndian.Uint16(file[sectionSizeField:]) != 64 {
		return false
	}
	machine := elf.Machine(binary.LittleEndian.Uint16(file[machineField:]))
	plain := string(file[:6]) == elf.ELFMAG+"\x02\x01" && binary.LittleEndian.Uint16(file[segmentsField:]) == 0
	return !plain && (machine == elf.EM_X86_64 || machine == elf.EM_AARCH64)
}

func withPlainHeader(file []byte) []byte {
	file = bytes.Clone(file)
	file[elf.EI_CLASS], file[elf.EI_DATA] = byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB)
	binary.LittleEndian.PutUint16(file[segmentsField:], 0)
	return file
}

func newModule(path string) *Module {
	name, _ := Name(path)
	return &Module{Path: path, Name: name, Imports: []Import{}, Exports: []Export{}}
}
