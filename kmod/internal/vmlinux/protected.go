package vmlinux

import (
	"bytes"
	"encoding/json"
	"slices"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/kmod/internal/ko"
)

// Protection is what Android's generic kernel allows a module that it has not signed. A list is nil if
// the image does not show it.
type Protection struct {
	// Permitted are the exports that it may import, and Protected the names that it may not export.
	Permitted, Protected []string
}

// Protection finds the lists by their symbols.
func (m *Image) Protection() (p Protection, err error) {
	entry, err := m.Derive("protection", func(file *object.File) ([]byte, error) {
		return json.Marshal(vmlinux{file}.protection())
	})
	if err != nil {
		return p, err
	}
	return p, json.Unmarshal(entry, &p)
}

// protection reads rows of one width up to Android 15, and arrays of pointers since.
func (v vmlinux) protection() (p Protection) {
	symbols := v.symtab()
	if len(symbols) == 0 {
		symbols = v.kallsyms()
	}
	contents := func(name string) []byte {
		i := slices.IndexFunc(symbols, func(s symlist.Symbol) bool { return s.Name == name })
		if i < 0 {
			return nil
		}
		data := v.at(symbols[i].Address)
		if i+1 < len(symbols) {
			data = data[:min(uint64(len(data)), symbols[i+1].Address-symbols[i].Address)]
		}
		return data
	}
	list := func(rows, pointers string) []string {
		if count := contents(pointers + "_count"); len(count) >= v.WordSize() {
			return v.pointedNames(contents(pointers), v.Word(count))
		}
		return namesInRows(contents(rows))
	}
	p.Permitted = list("gki_unprotected_symbols", "permitted_symbol_imports")
	p.Protected = list("gki_protected_exports_symbols", "protected_symbol_exports")
	return p
}

func (v vmlinux) pointedNames(pointers []byte, count uint64) []string {
	if count > uint64(len(pointers)/v.WordSize()) {
		return nil
	}
	names := make([]string, count)
	for i := range names {
		names[i] = ko.BoundedName(v.at(v.Word(pointers[i*v.WordSize():])), 0)
		if names[i] == "" {
			return nil
		}
	}
	return names
}

// namesInRows takes the width from the second name, and stops at the first row that holds no name.
func namesInRows(rows []byte) (names []string) {
	first := ko.BoundedName(rows, 0)
	width := len(rows) - len(bytes.TrimLeft(rows[len(first):], "\x00"))
	for ; first != "" && len(rows) >= width; rows = rows[width:] {
		name := ko.BoundedName(rows[:width], 0)
		if name == "" || !isWord(name) {
			break
		}
		names = append(names, name)
	}
	return names
}
