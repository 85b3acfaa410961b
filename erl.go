package tenon

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/text"
)

const erlSuffix = ".erl"

// isERL reports whether a relocatable object is a module of its own.
func isERL(f *object.File) bool {
	if strings.HasSuffix(strings.ToLower(f.Name), erlSuffix) {
		return true
	}
	_, hasID := f.Definition("erl_id")
	return hasID
}

func (t *load) addERL(m *Module, f *file) error {
	if err := t.linkObjects(m, m.linkConfig(true), []link.Input{f.Input}); err != nil {
		return err
	}
	described, err := describeERL(m.image.Symbols, m.region.Bytes(), t.target.placement(m), t.target.arch().Format)
	if err != nil {
		return m.errorf("%w", err)
	}
	if described.ID != "" && described.ID != m.ids[0] {
		m.ids = slices.Insert(m.ids, 0, described.ID)
	}
	if twin := t.find(m.ids[0]); twin != nil && twin.format == erlFormat && twin.ids[0] == m.ids[0] {
		return m.errorf("a module with the id %s is already loaded, from %s", text.Printable(m.ids[0]), text.Printable(twin.name))
	}
	m.erl, m.needs, m.start = described, described.Dependencies, m.function("_start")
	// Those that start files have made of .init and .fini are listed already.
	if init := m.function("_init"); init != 0 && !slices.Contains(m.image.Init, init) {
		m.image.Init = append(m.image.Init, init)
	}
	if fini := m.function("_fini"); fini != 0 && !slices.Contains(m.image.Fini, fini) {
		m.image.Fini = slices.Insert(m.image.Fini, 0, fini)
	}
	t.publish(m)
	return nil
}

// ERL is what an ERL module says about itself.
type ERL struct {
	ID           string   `json:"id"`
	Version      string   `json:"version,omitempty"`
	Copyright    string   `json:"copyright,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
}

// ERL returns what the module says about itself, or nil if it is no ERL module.
func (m *Module) ERL() *ERL { return m.erl }

// erlReader follows pointers within a linked module, and remembers the first
// symbol that led outside it.
type erlReader struct {
	object.Format
	memory  []byte
	at      link.Placement
	damaged string
}

// describeERL reads a module's memory, which may leave out zero-filled variables.
func describeERL(symbols *link.Table, memory []byte, at link.Placement, format object.Format) (*ERL, error) {
	r, described := erlReader{Format: format, memory: memory, at: at}, new(ERL)
	for name, field := range map[string]*string{"erl_id": &described.ID, "erl_version": &described.Version, "erl_copyright": &described.Copyright} {
		if s, ok := symbols.Lookup(name); ok {
			*field, _ = r.stringVia(name, s.Addr)
		}
	}
	// The format spells it so.
	if s, ok := symbols.Lookup("erl_dependancies"); ok {
		for at := s.Addr; s.Size == 0 || at-s.Addr < s.Size; at += uint64(r.WordSize()) {
			id, more := r.stringVia(s.Name, at)
			if !more {
				break
			}
			described.Dependencies = append(described.Dependencies, id)
		}
	}
	if r.damaged != "" {
		return nil, fmt.Errorf("%s must hold the address of a string of at most %d bytes in the module", r.damaged, longestERLString)
	}
	return described, nil
}

const longestERLString = 4096

// stringVia reads a pointer and the string that it points to, if it is not NULL.
func (r *erlReader) stringVia(symbol string, addr uint64) (string, bool) {
	if pointer := r.read(addr, uint64(r.WordSize())); len(pointer) == r.WordSize() {
		if r.Word(pointer) == 0 {
			return "", false
		}
		if s, _, ok := bytes.Cut(r.read(r.Word(pointer), longestERLString+1), []byte{0}); ok {
			return string(s), true
		}
	}
	r.damaged = symbol
	return "", false
}

// read returns up to most bytes, as far as the module goes.
func (r *erlReader) read(addr, most uint64) []byte {
	filled := uint64(len(r.memory))
	offset := r.at.Offset(addr)
	size := max(filled, r.at.DataOffset+r.at.DataSize)
	if offset >= size {
		return nil
	}
	b := make([]byte, min(most, size-offset))
	copy(b, r.memory[min(offset, filled):])
	return b
}
