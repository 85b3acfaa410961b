package kmod

import (
	"bytes"
	"cmp"
	"debug/elf"
	"slices"

	"tenon/internal/object"
)

// The kallsyms tables lie in .rodata and have no names in a stripped image:
//
//	offsets, relative_base    here before Linux 6.4
//	num_syms
//	names                     a length, then that many tokens, for each symbol
//	markers                   where every 256th name starts
//	seqs_of_names             in some releases
//	token_table, token_index  256 strings, and where each starts
//	offsets, relative_base    here since Linux 6.4
//
// They are found from the token table, where each digit stands for itself.
type kallsyms struct {
	vmlinux
	data   []byte
	tokens [256]string
}

func (v vmlinux) kallsyms() []Symbol {
	k := kallsyms{vmlinux: v, data: v.Bytes(v.Section(".rodata"))}
	start, end := k.findTokens()
	if end == 0 {
		return nil
	}
	countAt, symbols := k.findNames(start)
	if symbols == nil {
		return nil
	}
	word, table := k.WordSize(), k.align(4*len(symbols))
	if k.readOffsets(symbols, k.align(end), k.align(end)+table) ||
		k.readOffsets(symbols, countAt-word-table, countAt-word) ||
		k.readAddresses(symbols, countAt-word*len(symbols)) {
		return symbols
	}
	return nil
}

func (k *kallsyms) align(n int) int { return int(object.AlignUp(uint64(n), uint64(k.WordSize()))) }

// findTokens returns where the token table starts and its index ends, or zeros.
func (k *kallsyms) findTokens() (start, end int) {
	digits := []byte("0\x001\x002\x003\x004\x005\x006\x007\x008\x009\x00")
	for zero, tries := 0, 0; tries < 100; zero, tries = zero+1, tries+1 {
		distance := bytes.Index(k.data[zero:], digits)
		if distance < 0 {
			break
		}
		zero += distance
		index := zero
		for range 256 - '0' {
			index += len(boundedName(k.data, uint64(index))) + 1
		}
		if index = k.align(index); index+512 > len(k.data) {
			break
		}
		if start = zero - int(k.Uint16(k.data[index+2*'0':])); start >= 0 && k.readTokens(start, index) {
			return start, index + 512
		}
	}
	return 0, 0
}

func (k *kallsyms) readTokens(start, index int) bool {
	offset := 0
	for i := range k.tokens {
		k.tokens[i] = boundedName(k.data, uint64(start+offset))
		if int(k.Uint16(k.data[index+2*i:])) != offset || !isWord(k.tokens[i]) {
			return false
		}
		offset += len(k.tokens[i]) + 1
	}
	return true
}

// findNames searches backwards for a count that as many names follow, and after
// them the markers that agree.
func (k *kallsyms) findNames(limit int) (countAt int, symbols []Symbol) {
	word := k.WordSize()
	budget := 8 * int64(len(k.data)) // of names to step over, in all
	for countAt = limit&^(word-1) - 2*word; countAt >= 0 && budget > 0; countAt -= word {
		count := int(min(k.Uint32(k.data[countAt:]), 1<<30))
		if k.Is64 && k.Uint32(k.data[countAt+4:]) != 0 || count <= 256 || count > (limit-countAt)/2 {
			continue
		}
		start := countAt + word
		names, marker, i := k.data[start:limit], 0, 0
		for ; i < count && names != nil; i++ {
			if i == 256 {
				marker = limit - len(names) - start
			}
			_, names = nextName(names)
		}
		if budget -= int64(i); names != nil && k.markersAt(k.align(limit-len(names)), marker) {
			return countAt, k.expand(k.data[start:limit], count)
		}
	}
	return 0, nil
}

// nextName returns nil for the rest if there is no name.
func nextName(names []byte) (tokens, rest []byte) {
	if len(names) < 2 {
		return nil, nil
	}
	length, names := int(names[0]), names[1:]
	if length >= 0x80 {
		length, names = length&0x7f|int(names[0])<<7, names[1:]
	}
	if length == 0 || length > len(names) {
		return nil, nil
	}
	return names[:length], names[length:]
}

// markersAt checks the first two markers, which were words before Linux 4.20.
func (k *kallsyms) markersAt(at, second int) bool {
	markers := k.data[at:] // the token table follows, so there is room
	return k.Uint32(markers) == 0 && (int(k.Uint32(markers[4:])) == second || k.Is64 && k.Uint64(markers[8:]) == uint64(second))
}

func (k *kallsyms) expand(names []byte, count int) []Symbol {
	symbols := make([]Symbol, count)
	var text, tokens []byte
	for i := range symbols {
		tokens, names = nextName(names)
		start := len(text)
		for _, token := range tokens {
			text = append(text, k.tokens[token]...)
		}
		if len(text)-start < 2 || len(text) > maxNamesSize {
			return nil
		}
		symbols[i] = Symbol{Type: text[start], Name: object.View(text[start+1:])}
	}
	return symbols
}

// readOffsets tries a table of distances from a base. Where per-CPU symbols are
// absolute, as on x86-64, they are the positive entries and all others are negative.
func (k *kallsyms) readOffsets(symbols []Symbol, at, baseAt int) bool {
	if at < 0 || baseAt+k.WordSize() > len(k.data) {
		return false
	}
	base := k.Word(k.data[baseAt:])
	offset := func(i int) int32 { return int32(k.Uint32(k.data[at+4*i:])) }
	absolutePerCPU := offset(len(symbols)-1) < 0
	for i := range symbols {
		switch o := offset(i); {
		case !absolutePerCPU:
			symbols[i].Address = k.wrap(base + uint64(uint32(o)))
		case o < 0:
			symbols[i].Address = k.wrap(base - 1 - uint64(o))
		default:
			symbols[i].Address = uint64(o)
		}
	}
	return k.plausible(symbols)
}

// readAddresses tries a table of whole addresses, as before Linux 4.6.
func (k *kallsyms) readAddresses(symbols []Symbol, at int) bool {
	for i := 0; at >= 0 && i < len(symbols); i++ {
		symbols[i].Address = k.Word(k.data[at+i*k.WordSize():])
	}
	return at >= 0 && k.plausible(symbols)
}

// plausible reports whether the addresses ascend and put _stext into the code.
func (k *kallsyms) plausible(symbols []Symbol) bool {
	start := slices.IndexFunc(symbols, func(s Symbol) bool { return s.Name == "_stext" })
	code := k.Section(".text")
	return start >= 0 && code != nil && symbols[start].Address-code.Addr < code.Size && slices.IsSortedFunc(symbols, byAddress)
}

func byAddress(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) }

// symtab returns the symbols of an image that has not been stripped, typed as nm does.
func (v vmlinux) symtab() []Symbol {
	table, _ := v.Symbols(elf.SHT_SYMTAB) // a damaged table is an empty one
	var symbols []Symbol
	size := 0
	for i := 1; i < table.Len() && size < maxNamesSize; i++ {
		s := table.At(i)
		name := boundedName(table.Names, uint64(s.NameOffset))
		if size += len(name); name == "" || !isWord(name) || int64(s.Section) >= int64(len(v.Sections)) {
			continue
		}
		var letter byte
		switch section := &v.Sections[s.Section]; {
		case section.Flags&elf.SHF_ALLOC == 0:
			continue
		case section.Flags&elf.SHF_EXECINSTR != 0:
			letter = 't'
		case section.Type == elf.SHT_NOBITS:
			letter = 'b'
		case section.Flags&elf.SHF_WRITE != 0:
			letter = 'd'
		default:
			letter = 'r'
		}
		if s.Bind() != elf.STB_LOCAL {
			letter -= 'a' - 'A'
		}
		symbols = append(symbols, Symbol{Name: name, Address: s.Value, Type: letter})
	}
	slices.SortStableFunc(symbols, byAddress)
	return symbols
}
