package symlist

import (
	"cmp"
	"slices"
	"strings"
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

// Map lists a kernel's symbols, exported or not. A name may occur many times.
type Map struct {
	// Symbols are in the order of their addresses.
	Symbols []Symbol
	// Sections is empty if there is no image.
	Sections []Section

	first map[string]int32
	next  []int32 // the next symbol of the same name, or 0
}

// Lookup returns every symbol of a name.
func (m *Map) Lookup(name string) []Symbol {
	var found []Symbol
	for i, ok := m.first[name]; ok; i, ok = m.next[i], m.next[i] != 0 {
		found = append(found, m.Symbols[i])
	}
	return found
}

// FunctionsOnly reports whether the map lacks the kernel's variables, as that of an image built
// without CONFIG_KALLSYMS_ALL does.
func (m *Map) FunctionsOnly() bool { return m.Lookup("_stext") != nil && m.Lookup("init_task") == nil }

// SectionAt returns the name of the section that holds an address, or "".
func (m *Map) SectionAt(address uint64) string {
	for _, s := range m.Sections {
		if address-s.Address < s.Size {
			return s.Name
		}
	}
	return ""
}

// ParseMap reads the text of a System.map or of /proc/kallsyms, leaving out
// the symbols of modules. The name is for messages. Debian's stub gives an empty map.
func ParseMap(name, content string) (*Map, error) {
	symbols := make([]Symbol, 0, min(strings.Count(content, "\n"), 1<<19))
	err := Symbols(name, content, func(_ int, s Symbol, trailing bool) error {
		if !trailing {
			symbols = append(symbols, s)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !slices.IsSortedFunc(symbols, ByAddress) {
		slices.SortStableFunc(symbols, ByAddress)
	}
	m := &Map{Symbols: symbols, first: make(map[string]int32, len(symbols)), next: make([]int32, len(symbols))}
	for i, s := range slices.Backward(symbols) {
		m.next[i] = m.first[s.Name]
		m.first[s.Name] = int32(i)
	}
	return m, nil
}

// ByAddress orders symbols.
func ByAddress(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) }
