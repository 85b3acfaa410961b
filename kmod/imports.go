package kmod

import (
	"debug/elf"
	"fmt"
	"strings"

	"tenon/internal/object"
)

// CRC is a symbol's version: a checksum of its type. In JSON it is a string, as
// in Module.symvers.
type CRC uint32

func (c CRC) String() string { return fmt.Sprintf("0x%08x", uint32(c)) }

// MarshalText implements encoding.TextMarshaler.
func (c CRC) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Import is a symbol that a module needs.
type Import struct {
	Name string `json:"name"`
	// CRC is the version that the module wants, if HasCRC is set.
	CRC    CRC  `json:"crc,omitzero"`
	HasCRC bool `json:"-"`
	Weak   bool `json:"weak,omitempty"`

	tooWide bool // the record holds more than 32 bits, so it equals no CRC
}

// layoutSymbol is the export whose CRC stands for the kernel's module structures.
const layoutSymbol = "module_layout"

// Layout returns the module's version record for module_layout, which every module
// with versions has although it is no import.
func (m *Module) Layout() Import { return m.versions.layout }

const (
	sectionLivepatch = object.SectionReserved + 0xff20
	// maxNameLength is far above the kernel's own limit of 512.
	maxNameLength = 4096
	maxNamesSize  = 64 << 20
)

func (r *reader) readImports(m *Module) error {
	c := &r.contents
	r.imports = r.imports[:0]
	size := 0
	for _, s := range r.unboundSymbols() {
		name := c.symbols.Name(s)
		if size += len(name); len(name) > maxNameLength || size > maxNamesSize {
			return c.Errorf("the names of its symbols pass the limit of %d bytes each or %d MiB in all", maxNameLength, maxNamesSize>>20)
		}
		switch {
		case s.Section != object.SectionUndefined:
			if !strings.HasPrefix(name, "__gnu_lto") {
				m.badSymbols, m.lastBadAfter = append(m.badSymbols, strings.Clone(name)), len(r.imports)
			}
		case c.isImport(name):
			r.imports = append(r.imports, Import{Name: name, Weak: s.Bind() == elf.STB_WEAK})
		}
	}
	var names strings.Builder // one allocation for all
	names.Grow(size)
	m.Imports = append(m.Imports, r.imports...)
	for i := range m.Imports {
		start := names.Len()
		names.WriteString(m.Imports[i].Name)
		m.Imports[i].Name = names.String()[start:]
	}
	return r.readVersions(m)
}

// unboundSymbols returns the symbols that the module does not define, and loads
// their names, which come after the far more numerous local ones.
func (r *reader) unboundSymbols() []object.Symbol {
	c := &r.contents
	r.unbound = r.unbound[:0]
	names := *c.sectionAt(c.SectionOfType(elf.SHT_SYMTAB).Link)
	first := names.Size
	var s object.Symbol
	for i := 1; i < c.symbols.Len(); i++ {
		c.symbols.Read(i, &s)
		if c.sectionAt(s.Section) == nil && s.Section != object.SectionAbsolute && s.Section != sectionLivepatch {
			r.unbound, first = append(r.unbound, s), min(first, uint64(s.NameOffset))
		}
	}
	names.Offset, names.Size = names.Offset+first, names.Size-first
	c.load(&names)
	return r.unbound
}

// isImport leaves out the undefined symbols that a machine's loader supplies.
func (c *contents) isImport(name string) bool {
	switch c.Machine {
	case elf.EM_386, elf.EM_X86_64:
		return name != "_GLOBAL_OFFSET_TABLE_"
	case elf.EM_PPC64:
		return name != ".TOC."
	}
	return true
}
