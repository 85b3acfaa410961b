package object

import (
	"debug/elf"
	"fmt"

	"tenon/internal/text"
)

// Header is the part of the ELF header that describes the file's contents.
type Header struct {
	Format
	OSABI   elf.OSABI
	Type    elf.Type
	Machine elf.Machine
	Flags   uint32
	Entry   uint64
}

// File is a parsed ELF file.
type File struct {
	Header
	Name     string // for messages
	Data     []byte
	Sections []Section // in file order, from the null section on
	Segments []Segment

	// SectionNames is the index of the section that holds the sections' names.
	SectionNames int
	names        Strings
	sectionsAt   uint64
}

// Section is a section header. Parse has checked that its contents lie within
// the file.
type Section struct {
	NameOffset uint32
	Type       elf.SectionType
	Flags      elf.SectionFlag
	Link, Info uint32
	Addr       uint64
	Offset     uint64
	Size       uint64
	Align      uint64
	EntrySize  uint64
}

// Segment is a program header. Parse has checked that its contents lie within
// the file.
type Segment struct {
	Type     elf.ProgType
	Flags    elf.ProgFlag
	Offset   uint64
	Addr     uint64
	LoadAddr uint64 // where it is stored, as in flash; a Writer puts Addr there
	FileSize uint64
	MemSize  uint64
	Align    uint64
}

// IsELF reports whether data starts like an ELF file.
func IsELF(data []byte) bool { return len(data) >= 4 && string(data[:4]) == elf.ELFMAG }

// Parse reads the file header and the section and program headers.
func Parse(name string, data []byte) (*File, error) {
	f := new(File)
	if err := f.Parse(name, data); err != nil {
		return nil, err
	}
	return f, nil
}

// Parse replaces f with another file, reusing its memory.
func (f *File) Parse(name string, data []byte) error {
	*f = File{Name: name, Data: data, Sections: f.Sections[:0], Segments: f.Segments[:0]}
	if !IsELF(data) {
		return f.Errorf("%s", describeForeign(data))
	}
	if len(data) < elf.EI_NIDENT {
		return f.truncated("the ELF header", 0, elf.EI_NIDENT)
	}
	class := elf.Class(data[elf.EI_CLASS])
	order := elf.Data(data[elf.EI_DATA])
	if class != elf.ELFCLASS32 && class != elf.ELFCLASS64 || order != elf.ELFDATA2LSB && order != elf.ELFDATA2MSB {
		return f.Errorf("damaged ELF header: class %d and byte order %d, expected 1 or 2 for each", class, order)
	}
	f.Format = Format{Is64: class == elf.ELFCLASS64, BigEndian: order == elf.ELFDATA2MSB}
	if len(data) < f.headerSize() {
		return f.truncated("the ELF header", 0, uint64(f.headerSize()))
	}
	word := f.WordSize()
	f.OSABI = elf.OSABI(data[elf.EI_OSABI])
	f.Type = elf.Type(f.Uint16(data[16:]))
	f.Machine = elf.Machine(f.Uint16(data[18:]))
	f.Entry = f.Word(data[24:])
	tail := data[24+3*word:]
	f.Flags = f.Uint32(tail)
	err := f.parseSections(f.Word(data[24+2*word:]), f.Uint16(tail[10:]), f.Uint16(tail[12:]), f.Uint16(tail[14:]))
	if err != nil {
		return err
	}
	return f.parseSegments(f.Word(data[24+word:]), f.Uint16(tail[6:]), f.Uint16(tail[8:]))
}

// headerTable returns the bytes of count headers of the expected size.
func (f *File) headerTable(what string, offset, count uint64, size uint16, expected int) ([]byte, error) {
	if int(size) != expected {
		return nil, f.Errorf("damaged ELF header: %s has entries of %d bytes, expected %d", what, size, expected)
	}
	length := min(count, 1<<32) * uint64(size)
	table, ok := span(f.Data, offset, length)
	if !ok {
		return nil, f.truncated(what, offset, length)
	}
	return table, nil
}

func (f *File) parseSections(offset uint64, size, shortCount, shortNames uint16) error {
	if offset == 0 {
		return nil
	}
	const what = "the section table"
	table, err := f.headerTable(what, offset, 1, size, f.sectionHeaderSize())
	if err != nil {
		return err
	}
	// Numbers that overflow the file header are kept in the null section.
	var null Section
	f.decodeSection(&null, table)
	count, names := uint64(shortCount), uint64(shortNames)
	if count == 0 {
		count = null.Size
	}
	if names == uint64(elf.SHN_XINDEX) {
		names = uint64(null.Link)
	}
	if table, err = f.headerTable(what, offset, count, size, f.sectionHeaderSize()); err != nil {
		return err
	}
	if uint64(cap(f.Sections)) < count {
		f.Sections = make([]Section, count)
	}
	f.Sections = f.Sections[:count]
	total := uint64(0)
	for i := range f.Sections {
		s := &f.Sections[i]
		f.decodeSection(s, table[i*int(size):])
		if _, ok := span(f.Data, s.Offset, s.Size); !ok && s.hasBytes() {
			return f.truncated(fmt.Sprintf("section %d", i), s.Offset, s.Size)
		}
		if s.hasBytes() {
			total += s.Size
		}
	}
	if total > maxSectionReuse*uint64(len(f.Data)) {
		return f.Errorf("damaged: its sections overlap, and add up to %d bytes in a file of %d", total, len(f.Data))
	}
	if names >= count {
		return f.Errorf("damaged ELF header: section names are in section %d of %d", names, count)
	}
	f.SectionNames, f.sectionsAt = int(names), offset
	f.names = f.Bytes(&f.Sections[names])
	return f.checkNames(f.names, len(f.Sections), func(i int) uint32 { return f.Sections[i].NameOffset })
}

func (f *File) decodeSection(s *Section, b []byte) {
	format := f.Format
	s.NameOffset, s.Type = format.Uint32(b), elf.SectionType(format.Uint32(b[4:]))
	if format.Is64 {
		b = b[:64]
		s.Flags, s.Addr = elf.SectionFlag(format.Uint64(b[8:])), format.Uint64(b[16:])
		s.Offset, s.Size = format.Uint64(b[24:]), format.Uint64(b[32:])
		s.Link, s.Info = format.Uint32(b[40:]), format.Uint32(b[44:])
		s.Align, s.EntrySize = format.Uint64(b[48:]), format.Uint64(b[56:])
		return
	}
	s.Flags, s.Addr = elf.SectionFlag(format.Uint32(b[8:])), format.Word(b[12:])
	s.Offset, s.Size = format.Word(b[16:]), format.Word(b[20:])
	s.Link, s.Info = format.Uint32(b[24:]), format.Uint32(b[28:])
	s.Align, s.EntrySize = format.Word(b[32:]), format.Word(b[36:])
}

func (f *File) parseSegments(offset uint64, size, count uint16) error {
	if count == 0 {
		return nil
	}
	table, err := f.headerTable("the program header table", offset, uint64(count), size, f.segmentHeaderSize())
	if err != nil {
		return err
	}
	word := f.WordSize()
	for i := range int(count) {
		b := table[i*int(size):]
		s := Segment{
			Type:     elf.ProgType(f.Uint32(b)),
			Flags:    elf.ProgFlag(f.Uint32(b[f.pick(24, 4):])),
			Offset:   f.Word(b[word:]),
			Addr:     f.Word(b[2*word:]),
			LoadAddr: f.Word(b[3*word:]),
			FileSize: f.Word(b[4*word:]),
			MemSize:  f.Word(b[5*word:]),
			Align:    f.Word(b[f.pick(28, 48):]),
		}
		if _, ok := span(f.Data, s.Offset, s.FileSize); !ok && s.FileSize > 0 {
			return f.truncated(fmt.Sprintf("segment %d", i), s.Offset, s.FileSize)
		}
		f.Segments = append(f.Segments, s)
	}
	return nil
}

func (s *Section) hasBytes() bool { return s.Type != elf.SHT_NOBITS && s.Type != elf.SHT_NULL }

// Bytes returns a section's contents, or nil for a nil or zero-filled section.
func (f *File) Bytes(s *Section) []byte {
	if s == nil || !s.hasBytes() {
		return nil
	}
	b, _ := span(f.Data, s.Offset, s.Size)
	return b
}

// SegmentBytes returns the part of a segment that the file holds.
func (f *File) SegmentBytes(s *Segment) []byte {
	b, _ := span(f.Data, s.Offset, s.FileSize)
	return b
}

// SectionName returns a section's name.
func (f *File) SectionName(s *Section) string { return f.names.At(s.NameOffset) }

// Section returns the first section of that name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if f.SectionName(&f.Sections[i]) == name {
			return &f.Sections[i]
		}
	}
	return nil
}

// SectionOfType returns the first section of that type, or nil.
func (f *File) SectionOfType(t elf.SectionType) *Section {
	for i := range f.Sections {
		if f.Sections[i].Type == t {
			return &f.Sections[i]
		}
	}
	return nil
}

// Errorf returns an error that starts with the file's name.
func (f *File) Errorf(format string, args ...any) error { return text.ErrorIn(f.Name, format, args...) }

func (f *File) truncated(what string, offset, size uint64) error {
	return f.Errorf("truncated or damaged: %s takes %d bytes at offset %d, but the file has %d", what, size, offset, len(f.Data))
}

// Kind says what sort of file it is, with its article.
func (h *Header) Kind() string {
	switch h.Type {
	case elf.ET_REL:
		return "a relocatable object"
	case elf.ET_EXEC:
		return "an executable that is not position-independent"
	case elf.ET_DYN:
		return "a shared object"
	case elf.ET_CORE:
		return "a core dump"
	}
	if h.IsSonyModule() {
		return "a PlayStation 2 " + sonyModules[h.Type]
	}
	return fmt.Sprintf("an ELF file of type %#x", uint16(h.Type))
}

const irx, erx = "IRX module, for the I/O processor", "ERX module"

var sonyModules = map[elf.Type]string{0xff80: irx, 0xff81: irx, 0xff90: erx, 0xff91: erx}

// IsSonyModule reports whether the file is in one of the PlayStation 2's own formats.
func (h *Header) IsSonyModule() bool { return h.Machine == elf.EM_MIPS && sonyModules[h.Type] != "" }
