package object

import (
	"cmp"
	"debug/elf"
)

// Tags that debug/elf leaves unnamed.
const (
	tagRELRSize = elf.DynTag(35)
	tagRELR     = elf.DynTag(36)
)

// Dynamic is what a shared object tells its loader. It is read through the program
// headers, since section headers are optional.
type Dynamic struct {
	Soname  string
	Needed  []string
	Symbols Symbols
	// Relocs are the relocation tables, with no entry in more than one.
	Relocs []Relocs
	// RELR is the packed table of relative relocations.
	RELR []byte

	file         *File
	entries      []dynamicEntry
	versionOf    []byte // a 16-bit index for each symbol
	versionNames []string
}

type dynamicEntry struct {
	tag   elf.DynTag
	value uint64
}

// SegmentOfType returns the first segment of that type, or nil.
func (f *File) SegmentOfType(t elf.ProgType) *Segment {
	for i := range f.Segments {
		if f.Segments[i].Type == t {
			return &f.Segments[i]
		}
	}
	return nil
}

// BytesFrom returns the file's bytes from an address to the end of its segment, or nil.
func (f *File) BytesFrom(addr uint64) []byte {
	for i := range f.Segments {
		if s := &f.Segments[i]; s.Type == elf.PT_LOAD && addr >= s.Addr && addr-s.Addr < s.FileSize {
			return f.SegmentBytes(s)[addr-s.Addr:]
		}
	}
	return nil
}

// Dynamic reads the dynamic segment and the tables that it points to.
func (f *File) Dynamic() (*Dynamic, error) {
	segment := f.SegmentOfType(elf.PT_DYNAMIC)
	if segment == nil {
		return nil, f.Errorf("has no PT_DYNAMIC segment, so it is not a shared object; link it with -shared")
	}
	// By file offset: the segment need not lie within a loaded one.
	d := &Dynamic{file: f, entries: f.dynamicEntries(f.SegmentBytes(segment))}
	names, err := d.table(elf.DT_STRTAB, elf.DT_STRSZ)
	if err != nil {
		return nil, err
	}
	if offset, ok := d.Value(elf.DT_SONAME); ok {
		d.Soname = Strings(names).At(uint32(offset))
	}
	for _, e := range d.entries {
		if e.tag != elf.DT_NEEDED {
			continue
		}
		name := Strings(names).At(uint32(e.value))
		if len(d.Needed) == maxNeeded || len(name) > maxPath {
			return nil, f.Errorf("needs more than %d libraries, or one whose name has more than %d bytes", maxNeeded, maxPath)
		}
		d.Needed = append(d.Needed, name)
	}
	if err := d.readRelocs(); err != nil {
		return nil, err
	}
	count, symbols := d.countSymbols(), d.from(elf.DT_SYMTAB)
	if count > uint64(len(symbols)/f.SymbolSize()) {
		return nil, d.damaged(elf.DT_SYMTAB)
	}
	d.Symbols = f.newSymbols(symbols[:int(count)*f.SymbolSize()], names)
	return d, cmp.Or(f.checkSymbolNames(&d.Symbols), d.readVersions())
}

func (f *File) dynamicEntries(b []byte) []dynamicEntry {
	entries, word := make([]dynamicEntry, 0, 32), f.WordSize()
	for ; len(b) >= 2*word && f.Word(b) != uint64(elf.DT_NULL) && len(entries) < 2*maxNeeded; b = b[2*word:] {
		entries = append(entries, dynamicEntry{elf.DynTag(f.Word(b)), f.Word(b[word:])})
	}
	return entries
}

// Value returns the value of the first entry with that tag.
func (d *Dynamic) Value(wanted elf.DynTag) (uint64, bool) {
	for _, e := range d.entries {
		if e.tag == wanted {
			return e.value, true
		}
	}
	return 0, false
}

// from returns the bytes from the address that a tag holds, or nil.
func (d *Dynamic) from(tag elf.DynTag) []byte {
	if addr, ok := d.Value(tag); ok {
		return d.file.BytesFrom(addr)
	}
	return nil
}

func (d *Dynamic) table(at, sizeTag elf.DynTag) ([]byte, error) {
	size, _ := d.Value(sizeTag)
	b, ok := span(d.from(at), 0, size)
	if !ok {
		return nil, d.damaged(at)
	}
	return b, nil
}

func (d *Dynamic) damaged(tag elf.DynTag) error {
	return d.file.Errorf("truncated or damaged: the table of %v lies outside the file's segments", tag)
}

func (d *Dynamic) readRelocs() (err error) {
	jumps, err := d.table(elf.DT_JMPREL, elf.DT_PLTRELSZ)
	if err != nil {
		return err
	}
	jumpsAt, _ := d.Value(elf.DT_JMPREL)
	for _, tags := range [][2]elf.DynTag{{elf.DT_RELA, elf.DT_RELASZ}, {elf.DT_REL, elf.DT_RELSZ}} {
		table, err := d.table(tags[0], tags[1])
		if err != nil {
			return err
		}
		// Some linker scripts make this table include the jump slots.
		parts := [][]byte{table}
		if at, _ := d.Value(tags[0]); len(jumps) > 0 && jumpsAt >= at && jumpsAt-at < uint64(len(table)) {
			start := int(jumpsAt - at)
			parts = [][]byte{table[:start], table[min(start+len(jumps), len(table)):]}
		}
		for _, part := range parts {
			d.addRelocs(part, tags[0])
		}
	}
	kind, _ := d.Value(elf.DT_PLTREL)
	d.addRelocs(jumps, elf.DynTag(kind))
	d.RELR, err = d.table(tagRELR, tagRELRSize)
	return err
}

func (d *Dynamic) addRelocs(table []byte, kind elf.DynTag) {
	if len(table) > 0 {
		d.Relocs = append(d.Relocs, d.file.newRelocs(table, kind == elf.DT_RELA))
	}
}

// countSymbols finds the size of the symbol table, which only the hash tables imply.
func (d *Dynamic) countSymbols() (count uint64) {
	f := d.file
	if hash := d.from(elf.DT_HASH); len(hash) >= 8 {
		return uint64(f.Uint32(hash[4:]))
	}
	if hash := d.from(elf.DT_GNU_HASH); len(hash) >= 16 {
		first := uint64(f.Uint32(hash[4:]))
		bucketsAt := 16 + uint64(f.Uint32(hash[8:]))*uint64(f.WordSize())
		bucketsSize := 4 * uint64(f.Uint32(hash))
		buckets, _ := span(hash, bucketsAt, bucketsSize)
		for ; len(buckets) > 0; buckets = buckets[4:] {
			count = max(count, uint64(f.Uint32(buckets)))
		}
		for count >= max(first, 1) { // the last chain ends with an odd value
			link, ok := span(hash, bucketsAt+bucketsSize+4*(count-first), 4)
			count++
			if !ok || f.Uint32(link)&1 != 0 {
				return count
			}
		}
	}
	// Nothing is exported, so only the relocations tell.
	for _, table := range d.Relocs {
		for i := range table.Len() {
			count = max(count, uint64(table.At(i).Symbol)+1)
		}
	}
	return count
}

// AppendDynamic appends an entry of a dynamic segment to b.
func (f Format) AppendDynamic(b []byte, tag elf.DynTag, value uint64) []byte {
	return f.appendWords(b, uint64(tag), value)
}

// IsExecutable tells a program, position-independent or not, from a library.
func (d *Dynamic) IsExecutable() bool {
	flags, _ := d.Value(elf.DT_FLAGS_1)
	return d.file.Type == elf.ET_EXEC || flags&uint64(elf.DF_1_PIE) != 0
}
