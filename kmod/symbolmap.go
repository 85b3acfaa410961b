package kmod

import (
	"cmp"
	"debug/elf"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// Symbol is an entry of a kernel's symbol map.
type Symbol struct {
	Name string
	// Address is as the kernel was linked, before KASLR moves it. On x86-64 that of
	// a per-CPU variable may be a small offset.
	Address uint64
	// Type is nm's letter, such as 'T' or 'd'.
	Type byte
}

// Section is a part of a kernel's memory, such as ".init.text" or ".data..percpu".
type Section struct {
	Name          string
	Address, Size uint64
}

// SymbolMap lists a kernel's symbols, exported or not. A name may occur many times.
type SymbolMap struct {
	// Symbols are in the order of their addresses.
	Symbols []Symbol
	// Sections is empty if there is no image.
	Sections []Section

	first map[string]int32
	next  []int32 // the next symbol of the same name, or 0
}

// Lookup returns every symbol of a name.
func (m *SymbolMap) Lookup(name string) []Symbol {
	var found []Symbol
	for i, ok := m.first[name]; ok; i, ok = m.next[i], m.next[i] != 0 {
		found = append(found, m.Symbols[i])
	}
	return found
}

// SectionAt returns the name of the section that holds an address, or "".
func (m *SymbolMap) SectionAt(address uint64) string {
	for _, s := range m.Sections {
		if address-s.Address < s.Size {
			return s.Name
		}
	}
	return ""
}

// ParseSymbolMap reads the text of a System.map or of /proc/kallsyms, leaving out
// the symbols of modules. The name is for messages. Debian's stub gives an empty map.
func ParseSymbolMap(name, content string) (*SymbolMap, error) {
	symbols := make([]Symbol, 0, min(strings.Count(content, "\n"), 1<<19))
	var buffer [4]string
	for number, line := range text.Lines(content) {
		fields := splitFields(line, buffer[:0])
		address, ok := text.Hex(fields[0])
		switch {
		case len(fields) == 2 && len(fields[0]) == 1: // undefined
		case !ok || len(fields) < 3 || len(fields[1]) != 1:
			return nil, text.Malformed(name, number, line, "an address, a type letter and a name")
		case len(fields) == 3:
			symbols = append(symbols, Symbol{fields[2], address, fields[1][0]})
		}
	}
	if !slices.IsSortedFunc(symbols, byAddress) {
		slices.SortStableFunc(symbols, byAddress)
	}
	m := &SymbolMap{Symbols: symbols, first: make(map[string]int32, len(symbols)), next: make([]int32, len(symbols))}
	for i, s := range slices.Backward(symbols) {
		m.next[i] = m.first[s.Name]
		m.first[s.Name] = int32(i)
	}
	return m, nil
}

// Symbols returns the kernel's symbol map: from System.map if that is real, or else
// from the image. It must not be changed.
func (k *Kernel) Symbols() (*SymbolMap, error) { return k.symbols() }

func (k *Kernel) readSymbols() (*SymbolMap, error) {
	content, err := k.systemMap.text()
	if err != nil && !errors.Is(err, fs.ErrPermission) { // it is often for root only
		return nil, err
	}
	m := new(SymbolMap)
	if content != "" {
		if m, err = ParseSymbolMap(k.systemMap.name, content); err != nil {
			return nil, err
		}
	}
	if len(m.Symbols) == 0 && k.image != nil {
		derived, err := k.fromImage("symbols", deriveSymbolMap)
		if err == nil {
			m, err = ParseSymbolMap(k.image.name, object.View(derived))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(m.Symbols) == 0 {
		return nil, k.lacks("the symbol map, from a real System.map or the image,")
	}
	if facts, err := k.facts(); err == nil {
		m.Sections = facts.Sections
	}
	return m, nil
}

func deriveSymbolMap(file *object.File) (content []byte, _ error) {
	symbols := vmlinux{file}.symtab()
	if len(symbols) == 0 {
		symbols = vmlinux{file}.kallsyms()
	}
	for _, s := range symbols {
		content = append(strconv.AppendUint(content, s.Address, 16), ' ', s.Type, ' ')
		content = append(append(content, s.Name...), '\n')
	}
	return content, nil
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
