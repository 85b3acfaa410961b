package native

import (
	"debug/elf"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// answersSymbol names two words for each request, which the C library fills.
const answersSymbol = "tenon_tls_answers"

// carrier returns a shared object with a thread-local block and no code. Each request
// is a dynamic relocation in it, so the C library's own loader answers them all.
// It also returns the distance from the answers to the block's first values.
func carrier(own *Block, tls link.TLS) (file []byte, toImage uint64) {
	const (
		hash, names, symbols, relocs, answers, dynamic, block = 1, 2, 3, 4, 5, 6, 7
		firstAddr                                             = 1024 // after the headers
	)
	w := object.Writer{Header: object.Header{Format: host.Arch.Format, Type: elf.ET_DYN, Machine: host.Arch.Machine}}
	word := uint64(host.WordSize)

	var strings object.Strings
	table := []object.Symbol{
		{},
		{NameOffset: strings.Add(answersSymbol), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT), Section: answers},
		{NameOffset: strings.Add(own.symbol), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_TLS), Section: block},
	}
	indexOf := map[*Block]uint32{nil: 2, own: 2}
	// Newer C libraries pass over a table of the kind that their machine does not use.
	rela, relocTags := true, [...]elf.DynTag{elf.DT_RELA, elf.DT_RELASZ, elf.DT_RELAENT}
	if host.Arch.UsesREL {
		rela, relocTags = false, [...]elf.DynTag{elf.DT_REL, elf.DT_RELSZ, elf.DT_RELENT}
	}
	words := make([]byte, uint64(2*len(tls.Requests)+1)*word)
	var needed []string
	var entries []object.Reloc
	for i, request := range tls.Requests {
		b, _ := request.Block.(*Block)
		if indexOf[b] == 0 {
			indexOf[b] = uint32(len(table))
			table = append(table, object.Symbol{NameOffset: strings.Add(b.symbol), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_TLS)})
			needed = append(needed, b.libraries...)
		}
		entry := object.Reloc{Offset: uint64(2*i) * word, Symbol: indexOf[b]}
		switch request.Kind {
		case link.StaticTLS:
			entry.Type = host.Arch.Dynamic.TLSStatic
		case link.DescribedTLS:
			// The other answers are offsets, to which Block.create adds that of the request.
			entry.Type, entry.Addend = host.Arch.Dynamic.TLSDescriptor, int64(request.Offset)
			if !rela {
				w.PutWord(words[entry.Offset+word:], request.Offset)
			}
		case link.IndexedTLS:
			entry.Type = host.Arch.Dynamic.TLSModule
			entries = append(entries, entry)
			entry.Offset, entry.Type = entry.Offset+word, host.Arch.Dynamic.TLSOffset
		}
		entries = append(entries, entry)
	}
	if own.resolver != 0 {
		entries = append(entries, object.Reloc{
			Offset: uint64(len(words)) - word, Type: host.Arch.Word, Symbol: uint32(len(table)),
		})
		table = append(table, object.Symbol{
			Info: elf.ST_INFO(elf.STB_LOCAL, object.TypeIFunc), Section: object.SectionAbsolute,
			Value: uint64(own.resolver),
		})
	}
	var tags []byte
	for _, path := range slices.Compact(slices.Sorted(slices.Values(needed))) {
		tags = w.AppendDynamic(tags, elf.DT_NEEDED, uint64(strings.Add(path)))
	}

	// One bucket, whose chain has the two symbols that are defined.
	var chains []byte
	for _, v := range append([]uint32{1, uint32(len(table)), 1, 0, 2}, make([]uint32, len(table)-2)...) {
		chains = w.AppendUint32(chains, v)
	}
	const tagCount = 9
	next := uint64(firstAddr)
	add := func(name string, kind elf.SectionType, align uint64, data []byte) {
		next = object.AlignUp(next, align)
		w.Add(name, object.Section{Type: kind, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Addr: next, Align: align}, data)
		next += uint64(len(data))
	}
	add(".hash", elf.SHT_HASH, word, chains)
	add(".dynstr", elf.SHT_STRTAB, word, strings)
	add(".dynsym", elf.SHT_PROGBITS, word, make([]byte, len(table)*w.SymbolSize()))
	add(".rela.dyn", elf.SHT_PROGBITS, word, make([]byte, len(entries)*w.RelocSize(rela)))
	add(".got", elf.SHT_PROGBITS, word, words)
	add(".dynamic", elf.SHT_PROGBITS, word, slices.Concat(tags, make([]byte, 2*tagCount*word)))
	add(".tdata", elf.SHT_PROGBITS, max(tls.Align, 1), tls.Init)
	section := func(index int) *object.OutputSection { return &w.Sections[index-1] }
	w.Sections = append(w.Sections, object.OutputSection{Name: ".tbss", Section: object.Section{
		Type: elf.SHT_NOBITS, Addr: next, Size: max(tls.Size, 1) - uint64(len(tls.Init)),
	}})

	// The addresses are known now, so the tables can be filled in place.
	table[1].Value = section(answers).Addr
	b := section(symbols).Data[:0]
	for _, s := range table {
		b = w.AppendSymbol(b, s)
	}
	b = section(relocs).Data[:0]
	for _, entry := range entries {
		entry.Offset += section(answers).Addr
		b = w.AppendReloc(b, entry, rela)
	}
	b = section(dynamic).Data[:len(tags)]
	for _, entry := range [tagCount - 1]struct {
		tag   elf.DynTag
		value uint64
	}{
		{elf.DT_HASH, section(hash).Addr}, {elf.DT_STRTAB, section(names).Addr}, {elf.DT_STRSZ, uint64(len(strings))},
		{elf.DT_SYMTAB, section(symbols).Addr}, {elf.DT_SYMENT, uint64(w.SymbolSize())},
		{relocTags[0], section(relocs).Addr}, {relocTags[1], uint64(len(section(relocs).Data))}, {relocTags[2], uint64(w.RelocSize(rela))},
	} {
		b = w.AppendDynamic(b, entry.tag, entry.value)
	}

	const writable = elf.PF_R | elf.PF_W
	w.Segments = []object.OutputSegment{
		{Segment: object.Segment{Type: elf.PT_LOAD, Flags: writable, Align: host.PageSize}, First: hash, Last: block},
		{Segment: object.Segment{Type: elf.PT_DYNAMIC, Flags: writable, Align: word}, First: dynamic, Last: dynamic},
		{Segment: object.Segment{Type: elf.PT_TLS, Flags: elf.PF_R, Align: max(tls.Align, 1)}, First: block, Last: block + 1},
		// Without this, the C library would make every thread's stack executable.
		{Segment: object.Segment{Type: elf.PT_GNU_STACK, Flags: writable}},
	}
	return w.Bytes(), section(block).Addr - section(answers).Addr
}
