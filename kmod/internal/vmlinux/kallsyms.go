package vmlinux

import (
	"bytes"
	"slices"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/kmod/internal/ko"
)

// The kallsyms tables lie in .rodata and have no names in a stripped image:
//
//	offsets, relative_base    here before Linux 6.4
//	num_syms
//	names                     a length, then that many tokens, for each symbol
//	markers                   where every 256th name starts
//	seqs_of_names             in some releases
//	token_table, token_index  256 strings, and where each starts
//	offsets, relative_base    here since Linux 6.4; since 7.0 without the base
//
// They are found from the token table, where each digit stands for itself.
type kallsyms struct {
	vmlinux
	data   []byte
	tokens [256]string
	// unit is the tables' alignment: a word, or since Linux 7.0 four bytes.
	unit int
}

func (v vmlinux) kallsyms() []symlist.Symbol {
	for _, unit := range slices.Compact([]int{v.WordSize(), 4}) {
		k := kallsyms{vmlinux: v, data: v.Bytes(v.Section(".rodata")), unit: unit}
		if symbols := k.read(); symbols != nil {
			return symbols
		}
	}
	return nil
}

func (k *kallsyms) read() []symlist.Symbol {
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
		k.readAddresses(symbols, countAt-word*len(symbols)) ||
		k.readDistances(symbols, end) ||
		!k.Is64 && k.readAddresses(symbols, end) {
		return symbols
	}
	return nil
}

func (k *kallsyms) align(n int) int { return int(object.AlignUp(uint64(n), uint64(k.unit))) }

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
			index += len(ko.BoundedName(k.data, uint64(index))) + 1
		}
		index = k.align(index)
		if index+512 > len(k.data) {
			break
		}
		start = zero - int(k.Uint16(k.data[index+2*'0':]))
		if start >= 0 && k.readTokens(start, index) {
			return start, index + 512
		}
	}
	return 0, 0
}

func (k *kallsyms) readTokens(start, index int) bool {
	offset := 0
	for i := range k.tokens {
		k.tokens[i] = ko.BoundedName(k.data, uint64(start+offset))
		if int(k.Uint16(k.data[index+2*i:])) != offset || !isWord(k.tokens[i]) {
			return false
		}
		offset += len(k.tokens[i]) + 1
	}
	return true
}

// findNames searches backwards for a count that as many names follow, and after
// them the markers that agree.
func (k *kallsyms) findNames(limit int) (countAt int, symbols []symlist.Symbol) {
	budget := 8 * int64(len(k.data)) // of names to step over, in all
	for countAt = limit&^(k.unit-1) - 2*k.unit; countAt >= 0 && budget > 0; countAt -= k.unit {
		count := int(min(k.Uint32(k.data[countAt:]), 1<<30))
		if k.unit == 8 && k.Uint32(k.data[countAt+4:]) != 0 || count <= 256 || count > (limit-countAt)/2 {
			continue
		}
		start := countAt + k.unit
		names, marker, i := k.data[start:limit], 0, 0
		for ; i < count && names != nil; i++ {
			if i == 256 {
				marker = limit - len(names) - start
			}
			_, names = nextName(names)
		}
		budget -= int64(i)
		if names != nil && k.markersAt(k.align(limit-len(names)), marker) {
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

func (k *kallsyms) expand(names []byte, count int) []symlist.Symbol {
	symbols := make([]symlist.Symbol, count)
	var text, tokens []byte
	for i := range symbols {
		tokens, names = nextName(names)
		start := len(text)
		for _, token := range tokens {
			text = append(text, k.tokens[token]...)
		}
		if len(text)-start < 2 || len(text) > ko.MaxNamesSize {
			return nil
		}
		symbols[i] = symlist.Symbol{Type: text[start], Name: object.View(text[start+1:])}
	}
	return symbols
}

// readOffsets tries a table of distances from a base. Where per-CPU symbols are
// absolute, as on x86-64, they are the positive entries and all others are negative.
func (k *kallsyms) readOffsets(symbols []symlist.Symbol, at, baseAt int) bool {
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

// readDistances tries a table in which each entry is the distance from itself.
func (k *kallsyms) readDistances(symbols []symlist.Symbol, at int) bool {
	if at+4*len(symbols) > len(k.data) {
		return false
	}
	origin := k.Section(".rodata").Addr
	for i := range symbols {
		symbols[i].Address = k.wrap(origin + uint64(at+4*i) + uint64(int32(k.Uint32(k.data[at+4*i:]))))
	}
	return k.plausible(symbols)
}

// readAddresses tries a table of whole addresses, as before Linux 4.6, and since 7.0 in a
// 32-bit kernel that cannot move.
func (k *kallsyms) readAddresses(symbols []symlist.Symbol, at int) bool {
	if at < 0 || at+k.WordSize()*len(symbols) > len(k.data) {
		return false
	}
	for i := range symbols {
		symbols[i].Address = k.Word(k.data[at+i*k.WordSize():])
	}
	return k.plausible(symbols)
}

// plausible reports whether the addresses ascend and put _stext into the code.
func (k *kallsyms) plausible(symbols []symlist.Symbol) bool {
	start := slices.IndexFunc(symbols, func(s symlist.Symbol) bool { return s.Name == "_stext" })
	code := k.Section(".text")
	return start >= 0 && code != nil && symbols[start].Address-code.Addr < code.Size &&
		slices.IsSortedFunc(symbols, symlist.ByAddress)
}
