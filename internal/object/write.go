package object

import (
	"bytes"
	"debug/elf"
	"slices"
)

// Writer builds an ELF file from sections and segments.
type Writer struct {
	Header
	// Sections leaves out the null section: Sections[0] gets index 1.
	Sections []OutputSection
	Segments []OutputSegment
}

// OutputSection is a section to write. The writer sets NameOffset and Offset,
// and Size unless the section is zero-filled.
type OutputSection struct {
	Section
	Name string
	Data []byte
}

// OutputSegment is a segment made of the sections First to Last, by index, whose
// addresses must ascend. The writer sets its offset, address and sizes. With
// First zero it is written as given.
type OutputSegment struct {
	Segment
	First, Last uint32
}

// Add appends a section and returns its index.
func (w *Writer) Add(name string, header Section, data []byte) uint32 {
	w.Sections = append(w.Sections, OutputSection{Section: header, Name: name, Data: data})
	return uint32(len(w.Sections))
}

// AddSymbols appends a symbol table and its names, and returns the table's
// index. The symbols start with the null symbol, and the local ones come first.
func (w *Writer) AddSymbols(symbols []Symbol, names Strings) uint32 {
	data, locals := w.encodeSymbols(symbols)
	names.Add("")
	strings := w.Add(".strtab", Section{Type: elf.SHT_STRTAB, Align: 1}, names)
	return w.Add(".symtab", Section{
		Type: elf.SHT_SYMTAB, Link: strings, Info: locals,
		Align: uint64(w.WordSize()), EntrySize: uint64(w.SymbolSize()),
	}, data)
}

func (f Format) encodeSymbols(symbols []Symbol) (data []byte, locals uint32) {
	data = make([]byte, 0, len(symbols)*f.SymbolSize())
	for _, s := range symbols {
		data = f.AppendSymbol(data, s)
		if s.Bind() == elf.STB_LOCAL {
			locals++
		}
	}
	return data, locals
}

// AddRelocs appends the REL or RELA table for section target.
func (w *Writer) AddRelocs(target, symbols uint32, relocs []Reloc, rela bool) uint32 {
	name, header := w.relocsSection(w.Sections[target-1].Name, target, symbols, rela)
	return w.Add(name, header, w.encodeRelocs(relocs, rela, nil))
}

func (f Format) relocsSection(targetName string, target, symbols uint32, rela bool) (string, Section) {
	prefix, kind := ".rel", elf.SHT_REL
	if rela {
		prefix, kind = ".rela", elf.SHT_RELA
	}
	return prefix + targetName, Section{
		Type: kind, Flags: elf.SHF_INFO_LINK, Link: symbols, Info: target,
		Align: uint64(f.WordSize()), EntrySize: uint64(f.RelocSize(rela)),
	}
}

func (h *Header) encodeRelocs(relocs []Reloc, rela bool, symbols numbering) []byte {
	data := make([]byte, 0, len(relocs)*h.RelocSize(rela))
	for _, r := range relocs {
		r.Symbol = symbols.of(r.Symbol)
		data = h.AppendReloc(data, r, rela)
	}
	return data
}

// Bytes returns the file.
func (w *Writer) Bytes() []byte { return bytes.Join(w.Pieces(), nil) }

// Pieces lays the file out and returns its parts in order, without copying the sections'
// data. The table of section names is the section called .shstrtab, which is added if
// there is none.
func (w *Writer) Pieces() [][]byte {
	sections := append(make([]OutputSection, 1, len(w.Sections)+2), w.Sections...)
	namesAt := slices.IndexFunc(sections, func(s OutputSection) bool { return s.Name == ".shstrtab" })
	if namesAt < 0 {
		namesAt = len(sections)
		sections = append(sections, OutputSection{Name: ".shstrtab", Section: Section{Type: elf.SHT_STRTAB, Align: 1}})
	}
	var names Strings
	for i := range sections {
		sections[i].NameOffset = names.Add(sections[i].Name)
	}
	sections[namesAt].Data = names

	tableAt := AlignUp(w.place(sections), uint64(w.WordSize()))
	count, shortNames := len(sections), namesAt
	if count >= int(elf.SHN_LORESERVE) {
		sections[0].Size, sections[0].Link = uint64(count), uint32(namesAt)
		count, shortNames = 0, int(elf.SHN_XINDEX)
	}
	head := w.appendHeader(make([]byte, 0, w.headerSize()+len(w.Segments)*w.segmentHeaderSize()), tableAt, count, shortNames)
	for _, s := range w.Segments {
		head = w.appendSegment(head, s.cover(sections))
	}
	pieces := append(make([][]byte, 0, 2*len(sections)+1), head)
	end := uint64(len(head))
	add := func(offset uint64, data []byte) {
		pieces = append(pieces, make([]byte, offset-end), data)
		end = offset + uint64(len(data))
	}
	table := make([]byte, 0, len(sections)*w.sectionHeaderSize())
	for i := range sections {
		s := &sections[i]
		if s.hasBytes() && len(s.Data) > 0 {
			add(s.Offset, s.Data)
		}
		table = w.appendSection(table, &s.Section)
	}
	add(tableAt, table)
	return pieces
}

// place gives each section its offset and size, and returns where they end.
func (w *Writer) place(sections []OutputSection) uint64 {
	end := uint64(w.headerSize() + len(w.Segments)*w.segmentHeaderSize())
	for i := uint32(1); int(i) < len(sections); i++ {
		s := &sections[i]
		s.Offset = AlignUp(end, min(s.Align, 4096))
		for _, load := range w.Segments {
			switch {
			case load.Type != elf.PT_LOAD || i < load.First || i > load.Last:
			case i == load.First: // offset and address agree modulo the page size
				s.Offset = end + (s.Addr-end)&(max(load.Align, 1)-1)
			default:
				s.Offset = sections[load.First].Offset + s.Addr - sections[load.First].Addr
			}
		}
		if s.hasBytes() {
			s.Size = uint64(len(s.Data))
			end = s.Offset + s.Size
		}
	}
	return end
}

func (s OutputSegment) cover(sections []OutputSection) Segment {
	if s.First == 0 {
		return s.Segment
	}
	s.Offset, s.Addr = sections[s.First].Offset, sections[s.First].Addr
	for _, member := range sections[s.First : s.Last+1] {
		s.MemSize = member.Addr + member.Size - s.Addr
		if member.hasBytes() {
			s.FileSize = s.MemSize
		}
	}
	return s.Segment
}

func (w *Writer) appendHeader(b []byte, sectionsAt uint64, sections, names int) []byte {
	order := elf.ELFDATA2LSB
	if w.BigEndian {
		order = elf.ELFDATA2MSB
	}
	b = append(b, elf.ELFMAG...)
	b = append(b, byte(w.pick(int(elf.ELFCLASS32), int(elf.ELFCLASS64))), byte(order), byte(elf.EV_CURRENT), byte(w.OSABI))
	b = w.AppendUint16(w.AppendUint16(b[:elf.EI_NIDENT], uint16(w.Type)), uint16(w.Machine))
	b = w.AppendUint32(b, uint32(elf.EV_CURRENT))
	segmentsAt, segmentSize := 0, 0
	if len(w.Segments) > 0 {
		segmentsAt, segmentSize = w.headerSize(), w.segmentHeaderSize()
	}
	b = w.AppendUint32(w.appendWords(b, w.Entry, uint64(segmentsAt), sectionsAt), w.Flags)
	for _, v := range []int{w.headerSize(), segmentSize, len(w.Segments), w.sectionHeaderSize(), sections, names} {
		b = w.AppendUint16(b, uint16(v))
	}
	return b
}

func (f Format) appendSegment(b []byte, s Segment) []byte {
	b = f.AppendUint32(b, uint32(s.Type))
	if f.Is64 {
		b = f.AppendUint32(b, uint32(s.Flags))
	}
	b = f.appendWords(b, s.Offset, s.Addr, s.Addr, s.FileSize, s.MemSize)
	if !f.Is64 {
		b = f.AppendUint32(b, uint32(s.Flags))
	}
	return f.AppendWord(b, s.Align)
}

func (f Format) appendSection(b []byte, s *Section) []byte {
	b = f.AppendUint32(f.AppendUint32(b, s.NameOffset), uint32(s.Type))
	b = f.appendWords(b, uint64(s.Flags), s.Addr, s.Offset, s.Size)
	b = f.AppendUint32(f.AppendUint32(b, s.Link), s.Info)
	return f.appendWords(b, s.Align, s.EntrySize)
}

func (f Format) appendWords(b []byte, words ...uint64) []byte {
	for _, v := range words {
		b = f.AppendWord(b, v)
	}
	return b
}

// CopyAt returns a copy of the file whose section table is f.Sections, with base
// added to the address of each section that is loaded.
func (f *File) CopyAt(base uint64) []byte {
	data := slices.Clone(f.Data)
	table := data[f.sectionsAt:f.sectionsAt]
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC != 0 {
			s.Addr += base
		}
		table = f.appendSection(table, &s)
	}
	return data
}
