package kmod

import (
	"debug/elf"
	"fmt"
	"math"
	"slices"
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

// versioning is what a module's version records say beside the imports' CRCs.
type versioning struct {
	present bool
	layout  Import
}

// classicView is a module as a kernel sees it that knows no extended records.
type classicView struct {
	versions versioning
	imports  []Import
}

type record struct {
	name string
	crc  uint64
}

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

func (r *reader) readVersions(m *Module) error {
	c := &r.contents
	r.records = c.classicRecords(r.records[:0])
	if c.extCRCs == nil && c.extNames == nil {
		m.versions = versioning{c.versions != nil, applyRecords(r.records, m.Imports)}
		return nil
	}
	m.classic = &classicView{imports: slices.Clone(m.Imports)}
	m.classic.versions = versioning{c.versions != nil, applyRecords(r.records, m.classic.imports)}

	r.records = r.records[:0]
	names := object.View(c.load(c.extNames))
	for crcs := c.load(c.extCRCs); len(crcs) >= 4; crcs = crcs[4:] {
		name, rest, ok := strings.Cut(names, "\x00")
		if !ok {
			return c.Errorf("damaged version records: __version_ext_crcs has more entries than __version_ext_names")
		}
		r.records, names = append(r.records, record{name, uint64(c.Uint32(crcs))}), rest
	}
	m.versions = versioning{true, applyRecords(r.records, m.Imports)}
	return nil
}

// classicRecords appends the records of __versions.
func (c *contents) classicRecords(records []record) []record {
	data := c.load(c.versions)
	// Ubuntu's 6.2 has records of a length, a CRC and a name, padded to four bytes.
	packedLength := func() int {
		if len(data) <= 8 || c.Uint32(data[4:]) == 0 {
			return 0
		}
		length := int(object.AlignUp(uint64(8+len(object.Strings(data).At(8))+1), 4))
		if length > len(data) || int(c.Uint32(data)) != length {
			return 0
		}
		return length
	}
	if packedLength() > 0 {
		for length := packedLength(); length > 0; length = packedLength() {
			records = append(records, record{object.Strings(data).At(8), uint64(c.Uint32(data[4:]))})
			data = data[length:]
		}
		return records
	}
	for ; len(data) >= 64; data = data[64:] {
		records = append(records, record{object.Strings(data[:64]).At(uint32(c.WordSize())), c.Word(data)})
	}
	return records
}

// applyRecords gives the imports their CRCs, and returns module_layout's record.
func applyRecords(records []record, imports []Import) Import {
	apply := func(to *Import, from record) {
		to.CRC, to.HasCRC, to.tooWide = CRC(from.crc), true, from.crc > math.MaxUint32
	}
	// modpost writes the records nearly in the order of the symbols, so a search
	// that goes on from the last find is short. An index takes over if it is not.
	var index map[string]int
	next, budget := 0, 16*len(records)
	find := func(name string) (int, bool) {
		for tried := 0; tried < len(records) && budget > 0; tried, budget = tried+1, budget-1 {
			if next++; next > len(records) {
				next = 1
			}
			if records[next-1].name == name {
				return next - 1, true
			}
		}
		if index == nil && budget == 0 {
			index = make(map[string]int, len(records))
			for j, r := range slices.Backward(records) {
				index[r.name] = j
			}
		}
		j, ok := index[name]
		return j, ok
	}
	for i := range imports {
		if j, ok := find(imports[i].Name); ok {
			apply(&imports[i], records[j])
		}
	}
	layout := Import{Name: layoutSymbol}
	if j := slices.IndexFunc(records, func(r record) bool { return r.name == layoutSymbol }); j >= 0 {
		apply(&layout, records[j])
	}
	return layout
}
