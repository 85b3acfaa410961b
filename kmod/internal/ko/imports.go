package ko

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

// LayoutSymbol is the export whose CRC stands for the kernel's module structures.
const LayoutSymbol = "module_layout"

const (
	// SectionLivepatch is the section of a symbol that is looked up in kallsyms.
	SectionLivepatch = object.SectionReserved + 0xff20
	// maxNameLength is far above the kernel's own limit of 512.
	maxNameLength = 4096
	// MaxNamesSize bounds all the names of a file together.
	MaxNamesSize = 64 << 20
)

func (r *Reader) readImports(m *Module) error {
	c := &r.contents
	r.imports = r.imports[:0]
	size := 0
	for _, s := range r.unboundSymbols() {
		name := c.undotted(c.Symtab.Name(s))
		size += len(name)
		if len(name) > maxNameLength || size > MaxNamesSize {
			return c.Errorf("the names of its symbols pass the limit of %d bytes each or %d MiB in all", maxNameLength,
				MaxNamesSize>>20)
		}
		switch {
		case s.Section != object.SectionUndefined:
			if !strings.HasPrefix(name, "__gnu_lto") {
				m.BadSymbols = append(m.BadSymbols, strings.Clone(name))
				m.LastBadAfter = len(r.imports)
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
func (r *Reader) unboundSymbols() []object.Symbol {
	c := &r.contents
	r.unbound = r.unbound[:0]
	names := *c.SectionAt(c.SectionOfType(elf.SHT_SYMTAB).Link)
	first := names.Size
	var s object.Symbol
	for i := 1; i < c.Symtab.Len(); i++ {
		c.Symtab.Read(i, &s)
		if c.SectionAt(s.Section) == nil && s.Section != object.SectionAbsolute && s.Section != SectionLivepatch {
			r.unbound = append(r.unbound, s)
			first = min(first, uint64(s.NameOffset))
		}
	}
	names.Offset, names.Size = names.Offset+first, names.Size-first
	c.load(&names)
	return r.unbound
}

// isImport leaves out the undefined symbols that a machine's loader supplies.
func (c *Contents) isImport(name string) bool {
	switch c.Machine {
	case elf.EM_386, elf.EM_X86_64, elf.EM_S390:
		return name != "_GLOBAL_OFFSET_TABLE_"
	case elf.EM_PPC64:
		return name != ".TOC." && name != "TOC."
	}
	return true
}

// undotted takes the dot off the name of a function's code on 64-bit PowerPC, whose loader imports
// the function's descriptor instead.
func (c *Contents) undotted(name string) string {
	const abiMask, secondABI = 3, 2
	if c.Machine != elf.EM_PPC64 || c.Flags&abiMask == secondABI {
		return name
	}
	return strings.TrimPrefix(name, ".")
}

// Accepts reports whether an export has the version that is wanted.
func (i Import) Accepts(e *Export) bool { return i.CRC == e.CRC && !i.tooWide }
