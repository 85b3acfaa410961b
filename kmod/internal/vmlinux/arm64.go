package vmlinux

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
)

// An arm64 Image is the kernel's memory from _text on, with no table of what is where:
//
//	header, code
//	.rodata                    with kallsyms, which may list functions only
//	__ksymtab, __ksymtab_gpl   each sorted by name
//	__kcrctab, __kcrctab_gpl   with CONFIG_MODVERSIONS
//	__kflagstab                in releases that have one table of exports
//	__ksymtab_strings
//	.BTF
//	init code, init data       with the relocations that fill in pointers at boot
//	data
//
// So each part is found by its shape.
type memory struct {
	object.Format
	data []byte
	base uint64
}

// An extent is a section, as offsets in the Image.
type extent struct {
	name       string
	start, end int
}

// restoreARM64 makes an ELF file of an Image.
func restoreARM64(name string, image []byte) (*object.File, error) {
	const textOffsetAt, flagsAt = 8, 24
	m := memory{Format: object.Format{Is64: true, BigEndian: image[flagsAt]&1 != 0}, data: bytes.Clone(image)}
	m.base = m.commonestRegion() + binary.LittleEndian.Uint64(image[textOffsetAt:])
	m.relocate()
	tables := m.findExports()
	if tables == nil {
		return nil, text.ErrorIn(name, "found no table of exports in this arm64 Image: it is cut short, or its "+
			"kernel loads no modules; name the kernel's Module.symvers instead")
	}
	first, last := tables[0].start, tables[len(tables)-1].end
	types := m.findBTF(last)
	rest := []extent{{".notes", last, types.start}, types, {".data", types.end, len(m.data)}}

	// Until kallsyms has told, any of what precedes the tables may be code.
	draft, err := m.file(name, []extent{{".text", 0, first}, {".rodata", 0, first}})
	if err != nil {
		return nil, err
	}
	symbols := vmlinux{draft}.kallsyms()
	codeEnd := 0
	if i := slices.IndexFunc(symbols, func(s symlist.Symbol) bool { return s.Name == "_etext" }); i >= 0 {
		codeEnd = int(min(symbols[i].Address-m.base, uint64(first)))
	}
	return m.file(name, slices.Concat([]extent{{".text", 0, codeEnd}, {".rodata", codeEnd, first}}, tables, rest))
}

// commonestRegion returns where the kernel was linked to run. That is a multiple of 128 MiB, and
// more pointers lead into the kernel than anywhere else.
func (m *memory) commonestRegion() (region uint64) {
	const size = 128 << 20
	votes := map[uint64]int{}
	for at := 0; at+8 <= len(m.data); at += 8 {
		// Small negative numbers are no pointers.
		if word := m.Uint64(m.data[at:]); word>>48 == 0xffff && word>>32 != 0xffffffff && len(votes) < 1<<20 {
			votes[word&^(size-1)]++
		}
	}
	for candidate, count := range votes {
		if count > votes[region] || count == votes[region] && candidate < region {
			region = candidate
		}
	}
	return region
}

// relocate fills in the pointers that the linker has left zero, from the longest run of what
// could be their relocations. With CONFIG_RELR, or without CONFIG_RELOCATABLE, it has left none.
func (m *memory) relocate() {
	const size = 24
	isRelocation := func(at int) bool {
		return at+size <= len(m.data) && m.Uint64(m.data[at+8:]) == uint64(elf.R_AARCH64_RELATIVE) &&
			m.Uint64(m.data[at:])-m.base <= uint64(len(m.data)-8)
	}
	var table []byte
	for at := 0; at < len(m.data); at += 8 {
		start := at
		for isRelocation(at) {
			at += size
		}
		if at-start > len(table) {
			table = m.data[start:at]
		}
	}
	for entry := range slices.Chunk(bytes.Clone(table), size) {
		copy(m.data[m.Uint64(entry)-m.base:], entry[16:])
	}
}

// findBTF returns the largest whole BTF after an offset, or an empty extent at that offset.
func (m *memory) findBTF(from int) extent {
	const headerSize, stringsAt, stringsSizeAt = 24, 16, 20
	magic := m.AppendUint32(m.AppendUint32(append(m.AppendUint16(nil, 0xeb9f), 1, 0), headerSize), 0)
	found := extent{".BTF", from, from}
	for at := from; ; at++ {
		distance := bytes.Index(m.data[at:], magic)
		at += distance
		if distance < 0 || at+headerSize > len(m.data) {
			return found
		}
		size := headerSize + int64(m.Uint32(m.data[at+stringsAt:])) + int64(m.Uint32(m.data[at+stringsSizeAt:]))
		if size <= int64(len(m.data)-at) && int(size) > found.end-found.start {
			found.start, found.end = at, at+int(size)
		}
	}
}

func (m *memory) file(name string, sections []extent) (*object.File, error) {
	w := object.Writer{Header: object.Header{Format: m.Format, Type: elf.ET_EXEC, Machine: elf.EM_AARCH64}}
	for _, s := range sections {
		header := object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: m.base + uint64(s.start), Align: 1}
		if s.name == ".text" {
			header.Flags |= elf.SHF_EXECINSTR
		}
		if s.end > s.start {
			w.Add(s.name, header, m.data[s.start:s.end])
		}
	}
	return object.Parse(name, w.Bytes())
}
