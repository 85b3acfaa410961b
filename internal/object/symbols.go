package object

import (
	"debug/elf"
	"strings"
)

// Reserved section indexes are moved to the top of the 32-bit range, so that
// they cannot collide with the real indexes of a file with very many sections.
const (
	// SectionReserved plus an SHN_ constant is that constant's Symbol.Section.
	SectionReserved  = 0xffff0000
	SectionUndefined = 0
	SectionAbsolute  = SectionReserved + uint32(elf.SHN_ABS)
	SectionCommon    = SectionReserved + uint32(elf.SHN_COMMON)
)

// GNU extensions that debug/elf leaves unnamed.
const (
	BindUnique = elf.STB_LOOS
	TypeIFunc  = elf.STT_LOOS
)

// Symbol is a symbol table entry.
type Symbol struct {
	NameOffset  uint32
	Section     uint32 // not checked against the number of sections
	Info, Other byte
	Value, Size uint64
}

// Bind returns the symbol's binding.
func (s Symbol) Bind() elf.SymBind { return elf.ST_BIND(s.Info) }

// Type returns the symbol's type.
func (s Symbol) Type() elf.SymType { return elf.ST_TYPE(s.Info) }

// Hidden reports whether the symbol stays inside its module.
func (s Symbol) Hidden() bool {
	v := elf.ST_VISIBILITY(s.Other)
	return v == elf.STV_HIDDEN || v == elf.STV_INTERNAL
}

// Symbols is a symbol table. The zero value is an empty one.
type Symbols struct {
	Names Strings
	// FirstGlobal is the number of local symbols, which come first.
	FirstGlobal int

	format   Format
	count    int
	data     []byte
	extended []byte // SHT_SYMTAB_SHNDX
}

// Symbols returns the file's SHT_SYMTAB or SHT_DYNSYM table, which is empty if
// the file has none.
func (f *File) Symbols(kind elf.SectionType) (Symbols, error) {
	s := f.SectionOfType(kind)
	if s == nil {
		return Symbols{}, nil
	}
	if uint64(s.Link) >= uint64(len(f.Sections)) || f.Sections[s.Link].Type != elf.SHT_STRTAB {
		return Symbols{}, f.Errorf("damaged symbol table: section %d should hold its names, but is no string table", s.Link)
	}
	t := f.newSymbols(f.Bytes(s), f.Bytes(&f.Sections[s.Link]))
	if len(t.data) != t.count*f.SymbolSize() || uint64(s.Info) > uint64(t.count) {
		return Symbols{}, f.Errorf("damaged symbol table: %d bytes with %d local symbols", len(t.data), s.Info)
	}
	t.FirstGlobal = int(s.Info)
	if kind == elf.SHT_SYMTAB {
		t.extended = f.Bytes(f.SectionOfType(elf.SHT_SYMTAB_SHNDX))
	}
	if err := f.checkSymbolNames(&t); err != nil {
		return Symbols{}, err
	}
	return t, nil
}

func (f Format) newSymbols(data []byte, names Strings) Symbols {
	return Symbols{Names: names, format: f, count: len(data) / f.SymbolSize(), data: data}
}

// Len returns the number of entries, counting the null symbol.
func (t *Symbols) Len() int { return t.count }

// At returns entry i, which must be below Len.
func (t *Symbols) At(i int) Symbol {
	var s Symbol
	t.Read(i, &s)
	return s
}

// Read is At for hot loops: a Symbol has too many fields to be returned cheaply.
func (t *Symbols) Read(i int, s *Symbol) {
	f := t.format
	var section uint16
	if f.Is64 {
		b := (*[24]byte)(t.data[i*24:])
		s.NameOffset, s.Info, s.Other, section = f.Uint32(b[:]), b[4], b[5], f.Uint16(b[6:])
		s.Value, s.Size = f.Uint64(b[8:]), f.Uint64(b[16:])
	} else {
		b := (*[16]byte)(t.data[i*16:])
		s.NameOffset, s.Info, s.Other, section = f.Uint32(b[:]), b[12], b[13], f.Uint16(b[14:])
		s.Value, s.Size = uint64(f.Uint32(b[4:])), uint64(f.Uint32(b[8:]))
	}
	switch {
	case section < uint16(elf.SHN_LORESERVE):
		s.Section = uint32(section)
	case section == uint16(elf.SHN_XINDEX) && i < len(t.extended)/4:
		s.Section = f.Uint32(t.extended[i*4:])
	default:
		s.Section = SectionReserved + uint32(section)
	}
}

// Name returns a symbol's name.
func (t *Symbols) Name(s Symbol) string { return t.Names.At(s.NameOffset) }

// Definition returns the object's global symbol of that name, unless it is undefined. A
// damaged table has none, and is the linker's to report.
func (f *File) Definition(name string) (s Symbol, ok bool) {
	t, _ := f.Symbols(elf.SHT_SYMTAB)
	for i := t.FirstGlobal; i < t.Len(); i++ {
		t.Read(i, &s)
		// The prefix comes first, so that no other name need be measured.
		if s.Section != SectionUndefined && uint64(s.NameOffset) < uint64(len(t.Names)) &&
			strings.HasPrefix(View(t.Names[s.NameOffset:]), name) && t.Name(s) == name {
			return s, true
		}
	}
	return Symbol{}, false
}

// AppendSymbol appends a symbol table entry to b. The symbol's section must be
// reserved or below SHN_LORESERVE.
func (f Format) AppendSymbol(b []byte, s Symbol) []byte {
	b = f.AppendUint32(b, s.NameOffset)
	if !f.Is64 {
		b = f.AppendWord(f.AppendWord(b, s.Value), s.Size)
	}
	b = f.AppendUint16(append(b, s.Info, s.Other), uint16(s.Section))
	if f.Is64 {
		b = f.AppendWord(f.AppendWord(b, s.Value), s.Size)
	}
	return b
}
