package object

import (
	"debug/elf"
	"math/bits"
	"slices"
)

// DynamicWriter builds an executable or a shared object for the system's loader, around
// contents that already have their addresses. Its headers and tables go on the pages just
// below the first of them.
type DynamicWriter struct {
	Header
	PageSize uint64
	Rela     bool
	// Interpreter is set for an executable.
	Interpreter string
	Needed      []string
	RPath       string
	// Loads ascend, and each starts on a page of its own.
	Loads []Load
	// Symbols are numbered from 1 by the relocations.
	Symbols []DynamicSymbol
	Relocs  []Reloc
	// Tags are further entries for the dynamic segment, such as the init array's.
	Tags []Tag
	// TLS is left out if its MemSize is 0.
	TLS Segment
	// Frames is left out if its Addr is 0.
	Frames Frames
	// Named is the full symbol table, for tools. The local symbols come first.
	Named []DynamicSymbol
}

// Load is memory with one set of rights. Zeros follow its Data.
type Load struct {
	Name       string
	Addr, Size uint64
	Flags      elf.ProgFlag
	Data       []byte
	// Relro, for one load at most, makes it read-only once it is relocated.
	Relro bool
}

// Tag is an entry of a dynamic segment.
type Tag struct {
	Tag   elf.DynTag
	Value uint64
}

// DynamicSymbol is a symbol with its name. Any ordinary Section stands for the one that
// holds its Value.
type DynamicSymbol struct {
	Symbol
	Name    string
	Version *Version // or nil
}

// Import returns the entry for a symbol of that type which a library defines. The version may be "".
func Import(name string, kind elf.SymType, weak bool, library, version string) DynamicSymbol {
	bind := elf.STB_GLOBAL
	if weak {
		bind = elf.STB_WEAK
	}
	if kind == TypeIFunc {
		kind = elf.STT_FUNC
	}
	entry := DynamicSymbol{Symbol: Symbol{Info: elf.ST_INFO(bind, kind)}, Name: name}
	if version != "" {
		entry.Version = &Version{Library: library, Name: version}
	}
	return entry
}

// Version is one that Library, an element of Needed, defines.
type Version struct{ Library, Name string }

// dynamicTable is one of the writer's own sections.
type dynamicTable struct {
	name      string
	kind      elf.SectionType
	tag       elf.DynTag // which holds its address, or 0
	link      uint32
	info      uint32
	entrySize int
	data      []byte
}

// The sections' indexes. The loads' follow.
const (
	interpSection = iota + 1
	namesSection
	symbolsSection
	hashSection
	versionsSection
	needsSection
	relocsSection
	framesSection
	dynamicSection
)

// Room returns the size of the pages below the first load. It depends on no address.
func (d *DynamicWriter) Room() uint64 {
	_, end, dynamicSize := d.measure(d.tables())
	return AlignUp(end, d.PageSize) + AlignUp(dynamicSize, d.PageSize)
}

const mostSegments = 9 // besides the loads

// measure returns where the headers and the tables end, and the dynamic segment's size.
func (d *DynamicWriter) measure(tables []dynamicTable, tags []Tag) (headers, end, dynamicSize uint64) {
	word := uint64(d.WordSize())
	headers = uint64(d.headerSize() + (mostSegments+len(d.Loads))*d.segmentHeaderSize())
	end = headers
	for _, t := range tables {
		end = AlignUp(end, word) + uint64(len(t.data))
	}
	return headers, end, uint64(len(tags)+len(tables)+1) * 2 * word
}

// Pieces returns the parts of the file in order, without copying the loads' data.
func (d *DynamicWriter) Pieces() [][]byte {
	w := Writer{Header: d.Header}
	tables, tags := d.tables()
	w.Segments = make([]OutputSegment, 0, mostSegments+len(d.Loads))
	headers, end, dynamicSize := d.measure(tables, tags)
	word := uint64(w.WordSize())
	dynamicAt := d.Loads[0].Addr - AlignUp(dynamicSize, d.PageSize)
	start := dynamicAt - AlignUp(end, d.PageSize)

	next := start + headers
	for _, t := range tables {
		next = AlignUp(next, word)
		w.Add(t.name, Section{
			Type: t.kind, Flags: elf.SHF_ALLOC, Addr: next, Align: word,
			Link: t.link, Info: t.info, EntrySize: uint64(t.entrySize),
		}, t.data)
		if t.tag != 0 && len(t.data) > 0 {
			tags = append(tags, Tag{t.tag, next})
		}
		next += uint64(len(t.data))
	}
	var dynamic []byte
	for _, t := range append(tags, Tag{}) {
		dynamic = w.AppendDynamic(dynamic, t.Tag, t.Value)
	}
	w.Add(".dynamic", Section{
		Type: elf.SHT_DYNAMIC, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Addr: dynamicAt, Align: word,
		Link: namesSection, EntrySize: 2 * word,
	}, dynamic)
	index := &w.Sections[framesSection-1]
	d.Frames.moveIndex(index.Data, index.Addr)

	d.addSegments(&w, start, end)
	if len(d.Named) > 0 {
		var names Strings
		symbols := make([]Symbol, 1, len(d.Named)+1)
		for _, s := range d.Named {
			symbols = append(symbols, d.encodable(&s, &names))
		}
		w.AddSymbols(symbols, names)
	}
	return w.Pieces()
}

// addSegments adds the loads too. The tables take size bytes from the address start.
func (d *DynamicWriter) addSegments(w *Writer, start, size uint64) {
	const readWrite = elf.PF_R | elf.PF_W
	word := uint64(w.WordSize())
	over := func(kind elf.ProgType, flags elf.ProgFlag, align uint64, first, last uint32) {
		w.Segments = append(w.Segments, OutputSegment{Segment{Type: kind, Flags: flags, Align: align}, first, last})
	}
	fromStart := func(kind elf.ProgType, align, offset, size uint64) {
		w.Segments = append(w.Segments, OutputSegment{Segment: Segment{
			Type: kind, Flags: elf.PF_R, Align: align,
			Offset: offset, Addr: start + offset, FileSize: size, MemSize: size,
		}})
	}
	fromStart(elf.PT_PHDR, word, uint64(w.headerSize()), uint64(cap(w.Segments)*w.segmentHeaderSize()))
	if d.Interpreter != "" {
		over(elf.PT_INTERP, elf.PF_R, 1, interpSection, interpSection)
	}
	fromStart(elf.PT_LOAD, d.PageSize, 0, size)
	over(elf.PT_LOAD, readWrite, d.PageSize, dynamicSection, dynamicSection)
	var relro []uint32
	for _, l := range d.Loads {
		section := Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: l.Addr, Align: 1}
		if l.Flags&elf.PF_X != 0 {
			section.Flags |= elf.SHF_EXECINSTR
		}
		if l.Flags&elf.PF_W != 0 {
			section.Flags |= elf.SHF_WRITE
		}
		first := w.Add(l.Name, section, l.Data)
		section.Type, section.Addr = elf.SHT_NOBITS, l.Addr+uint64(len(l.Data))
		section.Size = l.Size - uint64(len(l.Data))
		w.Add(l.Name+".zeros", section, nil)
		over(elf.PT_LOAD, l.Flags, d.PageSize, first, first+1)
		if l.Relro {
			relro = []uint32{first, first + 1}
		}
	}
	over(elf.PT_DYNAMIC, readWrite, word, dynamicSection, dynamicSection)
	if d.TLS.MemSize > 0 {
		w.Segments = append(w.Segments, OutputSegment{Segment: d.TLS})
	}
	if len(w.Sections[framesSection-1].Data) > 0 {
		over(elf.PT_GNU_EH_FRAME, elf.PF_R, 4, framesSection, framesSection)
	}
	over(elf.PT_GNU_STACK, readWrite, 16, 0, 0)
	if relro != nil {
		over(elf.PT_GNU_RELRO, elf.PF_R, 1, relro[0], relro[1])
	}
	w.Segments = w.Segments[:cap(w.Segments)] // the rest are PT_NULL
}

func (d *DynamicWriter) encodable(named *DynamicSymbol, names *Strings) Symbol {
	s := named.Symbol
	s.NameOffset = names.Add(named.Name)
	if s.Section != SectionUndefined && s.Section < SectionReserved {
		s.Section = dynamicSection + 1
		for i := 1; i < len(d.Loads) && d.Loads[i].Addr <= s.Value; i++ {
			s.Section += 2 // each load has two
		}
	}
	return s
}

// tables returns the sections from interpSection to framesSection, and the tags that are
// not their addresses.
func (d *DynamicWriter) tables() ([]dynamicTable, []Tag) {
	const usualName = 32
	index := make(chan []byte, 1)
	go func() { index <- d.Frames.index() }()
	names := make(Strings, 0, usualName*len(d.Symbols))
	names.Add("")
	var tags []Tag
	for _, name := range d.Needed {
		tags = append(tags, Tag{elf.DT_NEEDED, uint64(names.Add(name))})
	}
	if d.RPath != "" {
		tags = append(tags, Tag{elf.DT_RPATH, uint64(names.Add(d.RPath))})
	}
	order, hash := d.hashTable()
	symbols := d.AppendSymbol(make([]byte, 0, (len(order)+1)*d.SymbolSize()), Symbol{})
	numberOf := make([]uint32, len(order)+1)
	for i, old := range order {
		symbols = d.AppendSymbol(symbols, d.encodable(&d.Symbols[old], &names))
		numberOf[old+1] = uint32(i + 1)
	}
	versions, needs, libraries := d.versionTables(order, &names)
	relocs := dynamicTable{".rel.dyn", elf.SHT_REL, elf.DT_REL, symbolsSection, 0, d.RelocSize(d.Rela), nil}
	sizeTag, entryTag := elf.DT_RELSZ, elf.DT_RELENT
	if d.Rela {
		relocs.name, relocs.kind, relocs.tag = ".rela.dyn", elf.SHT_RELA, elf.DT_RELA
		sizeTag, entryTag = elf.DT_RELASZ, elf.DT_RELAENT
	}
	for _, r := range d.Relocs {
		r.Symbol = numberOf[r.Symbol]
		relocs.data = d.AppendReloc(relocs.data, r, d.Rela)
	}
	tags = append(tags, Tag{elf.DT_STRSZ, uint64(len(names))}, Tag{elf.DT_SYMENT, uint64(d.SymbolSize())},
		Tag{sizeTag, uint64(len(relocs.data))}, Tag{entryTag, uint64(relocs.entrySize)},
		Tag{elf.DT_VERNEEDNUM, uint64(libraries)})
	return []dynamicTable{
		{".interp", elf.SHT_PROGBITS, 0, 0, 0, 0, append([]byte(d.Interpreter), 0)},
		{".dynstr", elf.SHT_STRTAB, elf.DT_STRTAB, 0, 0, 0, names},
		{".dynsym", elf.SHT_DYNSYM, elf.DT_SYMTAB, namesSection, 1, d.SymbolSize(), symbols},
		{".gnu.hash", elf.SHT_GNU_HASH, elf.DT_GNU_HASH, symbolsSection, 0, 0, hash},
		{".gnu.version", elf.SHT_GNU_VERSYM, elf.DT_VERSYM, symbolsSection, 0, 2, versions},
		{".gnu.version_r", elf.SHT_GNU_VERNEED, elf.DT_VERNEED, namesSection, libraries, 0, needs},
		relocs,
		{".eh_frame_hdr", elf.SHT_PROGBITS, 0, 0, 0, 0, <-index},
	}, append(tags, d.Tags...)
}

// hashTable returns a DT_GNU_HASH table, and the order that it needs the symbols in.
func (d *DynamicWriter) hashTable() (order []uint32, table []byte) {
	const shift = 10
	hashes := make([]uint32, len(d.Symbols))
	wordBits := uint32(8 * d.WordSize())
	buckets := make([]uint32, len(d.Symbols)/4+1)
	filter := make([]uint64, 1<<bits.Len(uint(len(d.Symbols)/4)))
	// The symbols of a bucket go together, which counting them first arranges.
	sizes := make([]uint32, len(buckets))
	order = make([]uint32, 0, len(d.Symbols))
	// An import with a value is a function whose address is that of a stub.
	isListed := func(s *DynamicSymbol) bool { return s.Section != SectionUndefined || s.Value != 0 }
	for i := range d.Symbols {
		if !isListed(&d.Symbols[i]) {
			order = append(order, uint32(i))
			continue
		}
		h := gnuHash(d.Symbols[i].Name)
		hashes[i] = h
		sizes[h%uint32(len(buckets))]++
		filter[h/wordBits%uint32(len(filter))] |= 1<<(h%wordBits) | 1<<(h>>shift%wordBits)
	}
	first := uint32(len(order) + 1)
	next := first
	for bucket, size := range sizes {
		if size > 0 {
			buckets[bucket] = next
		}
		next += size
	}
	order = order[:len(d.Symbols)]
	chains, free := make([]uint32, next-first), slices.Clone(buckets)
	for i, h := range hashes {
		if !isListed(&d.Symbols[i]) {
			continue
		}
		bucket := h % uint32(len(buckets))
		number := free[bucket]
		free[bucket]++
		order[number-1], chains[number-first] = uint32(i), h&^1
		if free[bucket] == buckets[bucket]+sizes[bucket] {
			chains[number-first] |= 1 // the last of its bucket
		}
	}
	table = make([]byte, 0, 16+8*len(filter)+4*(len(buckets)+len(chains)))
	for _, v := range []uint32{uint32(len(buckets)), first, uint32(len(filter)), shift} {
		table = d.AppendUint32(table, v)
	}
	table = d.appendWords(table, filter...)
	for _, v := range slices.Concat(buckets, chains) {
		table = d.AppendUint32(table, v)
	}
	return order, table
}

// versionTables returns DT_VERSYM and DT_VERNEED, and the number of libraries in that.
func (d *DynamicWriter) versionTables(order []uint32, names *Strings) (versions, needs []byte, libraries uint32) {
	const unversioned, recordSize = 1, 16
	indexOf, wanted := map[Version]uint16{}, map[string][]string{}
	versions = make([]byte, 2, 2+2*len(order))
	for _, i := range order {
		s, index := &d.Symbols[i], uint16(unversioned)
		if s.Version != nil {
			key := *s.Version
			if indexOf[key] == 0 {
				indexOf[key] = uint16(len(indexOf) + unversioned + 1)
				wanted[key.Library] = append(wanted[key.Library], key.Name)
			}
			index = indexOf[key]
		}
		versions = d.AppendUint16(versions, index)
	}
	if len(wanted) == 0 {
		return nil, nil, 0
	}
	distance := func(isLast bool, records int) uint32 {
		if isLast {
			return 0
		}
		return uint32(records * recordSize)
	}
	for _, library := range d.Needed {
		list := wanted[library]
		if len(list) == 0 {
			continue
		}
		delete(wanted, library)
		libraries++
		needs = d.AppendUint16(d.AppendUint16(needs, 1), uint16(len(list)))
		needs = d.AppendUint32(d.AppendUint32(needs, names.Add(library)), recordSize)
		needs = d.AppendUint32(needs, distance(len(wanted) == 0, 1+len(list)))
		for i, version := range list {
			needs = d.AppendUint16(d.AppendUint32(needs, elfHash(version)), 0)
			needs = d.AppendUint32(d.AppendUint16(needs, indexOf[Version{library, version}]), names.Add(version))
			needs = d.AppendUint32(needs, distance(i == len(list)-1, 1))
		}
	}
	return versions, needs, libraries
}
