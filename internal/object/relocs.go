package object

import (
	"debug/elf"
	"encoding/binary"
	"math/bits"
	"runtime"
	"unsafe"

	"tenon/internal/text"
)

// Reloc is a relocation entry. Nothing in it has been checked. It is laid out as a little-endian Elf64_Rela.
type Reloc struct {
	Offset uint64
	Type   uint32
	Symbol uint32
	Addend int64 // zero in a REL table, where the place holds it
}

// Relocs is a REL or RELA table.
type Relocs struct {
	HasAddends bool

	format   Format
	mips64el bool
	count    int
	data     []byte
}

// IsRelocs reports whether the section is a REL or RELA table.
func (s *Section) IsRelocs() bool { return s.Type == elf.SHT_RELA || s.Type == elf.SHT_REL }

// Relocs returns the table in a section for which IsRelocs is true.
func (f *File) Relocs(s *Section) (Relocs, error) {
	t := f.newRelocs(f.Bytes(s), s.Type == elf.SHT_RELA)
	if size := f.RelocSize(t.HasAddends); len(t.data) != t.count*size {
		return Relocs{}, f.Errorf("damaged section %s: %d bytes of %d-byte relocations",
			text.Printable(f.SectionName(s)), len(t.data), size)
	}
	return t, nil
}

func (h *Header) newRelocs(data []byte, rela bool) Relocs {
	return Relocs{HasAddends: rela, format: h.Format, mips64el: h.isMIPS64EL(), count: len(data) / h.RelocSize(rela), data: data}
}

// Little-endian MIPS64 stores r_info as a 32-bit symbol and four type bytes.
func (h *Header) isMIPS64EL() bool { return h.Machine == elf.EM_MIPS && h.Is64 && !h.BigEndian }

// Len returns the number of entries.
func (t *Relocs) Len() int { return t.count }

// At returns entry i, which must be below Len.
func (t *Relocs) At(i int) Reloc {
	f := t.format
	b := t.data[i*f.RelocSize(t.HasAddends):]
	if !f.Is64 {
		info := f.Uint32(b[4:])
		r := Reloc{Offset: uint64(f.Uint32(b)), Symbol: info >> 8, Type: info & 0xff}
		if t.HasAddends {
			r.Addend = int64(int32(f.Uint32(b[8:])))
		}
		return r
	}
	info := f.Uint64(b[8:])
	r := Reloc{Offset: f.Uint64(b), Symbol: uint32(info >> 32), Type: uint32(info)}
	if t.mips64el {
		r.Symbol, r.Type = r.Type, bits.ReverseBytes32(r.Symbol)
	}
	if t.HasAddends {
		r.Addend = int64(f.Uint64(b[16:]))
	}
	return r
}

// readsInPlace is set on the little-endian machines that do not mind an archive's odd alignment.
const readsInPlace = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

// Read returns the entries from start on, as many as fit in buf. It is At for hot loops.
// The result may be the file's own bytes, so it must not be changed, and an entry has to be
// copied before it is checked.
func (t *Relocs) Read(start int, buf []Reloc) []Reloc {
	buf = buf[:min(len(buf), t.count-start)]
	if t.format != (Format{Is64: true}) || !t.HasAddends || t.mips64el || !readsInPlace || len(buf) == 0 {
		return t.readOthers(start, buf)
	}
	return unsafe.Slice((*Reloc)(unsafe.Pointer(&t.data[start*24])), len(buf))
}

// All returns a copy of the entries, which the caller may change.
func (t *Relocs) All() []Reloc { return t.readOthers(0, make([]Reloc, t.count)) }

// readOthers is Read for the tables that have to be decoded.
func (t *Relocs) readOthers(start int, buf []Reloc) []Reloc {
	if t.format != (Format{}) {
		for i := range buf {
			buf[i] = t.At(start + i)
		}
		return buf
	}
	le := binary.LittleEndian
	if !t.HasAddends {
		data := t.data[start*8:]
		for i := range buf {
			entry := le.Uint64(data[i*8:])
			buf[i] = Reloc{Offset: uint64(uint32(entry)), Symbol: uint32(entry >> 40), Type: uint32(entry>>32) & 0xff}
		}
		return buf
	}
	data := t.data[start*12:]
	for i := range buf {
		b, r := (*[12]byte)(data[i*12:]), &buf[i]
		r.Offset, r.Addend = uint64(le.Uint32(b[:])), int64(int32(le.Uint32(b[8:])))
		r.Symbol, r.Type = le.Uint32(b[4:])>>8, uint32(b[4])
	}
	return buf
}

// AppendReloc appends a REL or RELA entry to b.
func (h *Header) AppendReloc(b []byte, r Reloc, rela bool) []byte {
	info := uint64(r.Symbol)<<32 | uint64(r.Type)
	switch {
	case h.isMIPS64EL():
		info = uint64(bits.ReverseBytes32(r.Type))<<32 | uint64(r.Symbol)
	case !h.Is64:
		info = uint64(r.Symbol<<8 | r.Type&0xff)
	}
	b = h.AppendWord(h.AppendWord(b, r.Offset), info)
	if rela {
		b = h.AppendWord(b, uint64(r.Addend))
	}
	return b
}
