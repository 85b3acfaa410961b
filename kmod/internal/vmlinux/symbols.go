package vmlinux

import (
	"debug/elf"
	"slices"
	"strconv"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/kmod/internal/ko"
)

// SymbolMap returns the symbols as a System.map has them.
func (m *Image) SymbolMap() ([]byte, error) { return m.Derive("symbols", deriveSymbolMap) }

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

// symtab returns the symbols of an image that has not been stripped, typed as nm does.
func (v vmlinux) symtab() []symlist.Symbol {
	table, _ := v.Symbols(elf.SHT_SYMTAB) // a damaged table is an empty one
	var symbols []symlist.Symbol
	size := 0
	for i := 1; i < table.Len() && size < ko.MaxNamesSize; i++ {
		s := table.At(i)
		name := ko.BoundedName(table.Names, uint64(s.NameOffset))
		size += len(name)
		if name == "" || !isWord(name) || int64(s.Section) >= int64(len(v.Sections)) {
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
		symbols = append(symbols, symlist.Symbol{Name: name, Address: s.Value, Type: letter})
	}
	slices.SortStableFunc(symbols, symlist.ByAddress)
	return symbols
}
