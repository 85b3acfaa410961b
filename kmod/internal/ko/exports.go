package ko

import (
	"slices"
	"strings"

	"tenon/internal/object"
)

// Vmlinux is the owner of the exports of the kernel proper.
const Vmlinux = "vmlinux"

// Export is a symbol that the kernel or a module offers to modules.
type Export struct {
	Name string `json:"name"`
	// Owner is Vmlinux or the name of a module.
	Owner     string `json:"owner"`
	Namespace string `json:"namespace,omitempty"`
	// CRC is zero without CONFIG_MODVERSIONS.
	CRC     CRC  `json:"crc"`
	GPLOnly bool `json:"gpl_only"`
}

// FlagGPLOnly is the bit in __kflagstab, which newer kernels have instead of a
// second table.
const FlagGPLOnly = 1

// readExports follows the relocations of the export tables as the kernel does,
// since the symbols that label the entries may have been stripped.
func (c *Contents) readExports(m *Module) error {
	if c.exports == [2]*object.Section{} {
		return nil
	}
	names := slices.Clone(c.load(c.exportNames))
	flags := c.load(c.exportFlags)
	for kind, table := range c.exports {
		if table == nil || table.Size == 0 {
			continue
		}
		exports, err := c.exportTable(table, names)
		if err != nil {
			return err
		}
		for i := range exports {
			exports[i].Owner = m.Name
			exports[i].GPLOnly = kind == 1 || i < len(flags) && flags[i]&FlagGPLOnly != 0
		}
		if c.crcs[kind] == nil {
			m.ExportsBare = true
		} else if err := c.readCRCs(c.crcs[kind], exports); err != nil {
			return err
		}
		m.Exports = append(m.Exports, exports...)
	}
	return nil
}

// A pointer is a relocated field: where it is, and what it points to.
type pointer struct {
	offset  uint64
	section *object.Section // nil if the target is a plain number
	target  uint64
}

// relocsOf returns the relocations of a section, which may have none.
func (c *Contents) relocsOf(table *object.Section) (object.Relocs, error) {
	for i := range c.Sections {
		if s := &c.Sections[i]; s.IsRelocs() && c.SectionAt(s.Info) == table {
			c.load(s)
			return c.Relocs(s)
		}
	}
	return object.Relocs{}, nil
}

// pointers returns the relocated fields of a table.
func (c *Contents) pointers(table *object.Section) ([]pointer, error) {
	relocs, err := c.relocsOf(table)
	if err != nil || relocs.Len() == 0 {
		return nil, err
	}
	var data []byte
	if !relocs.HasAddends {
		data = c.load(table)
	}
	pointers := make([]pointer, 0, relocs.Len())
	for i := range relocs.Len() {
		r := relocs.At(i)
		if r.Type == 0 { // does nothing on any machine
			continue
		}
		if int64(r.Symbol) >= int64(c.Symtab.Len()) || r.Offset >= table.Size {
			return nil, c.damagedExports()
		}
		if len(data) >= 4 && r.Offset <= uint64(len(data)-4) {
			r.Addend = int64(int32(c.Uint32(data[r.Offset:])))
		}
		s := c.Symtab.At(int(r.Symbol))
		pointers = append(pointers, pointer{r.Offset, c.SectionAt(s.Section), s.Value + uint64(r.Addend)})
	}
	return pointers, nil
}

func (c *Contents) damagedExports() error { return c.Errorf("%w", ErrUnguarded) }

// exportTable reads entries of a value, a name and, since Linux 5.4, a namespace.
// The fields are 32-bit distances on some machines and addresses on others.
func (c *Contents) exportTable(table *object.Section, names []byte) ([]Export, error) {
	pointers, err := c.pointers(table)
	if err != nil {
		return nil, err
	}
	isName := func(p pointer) bool { return p.section != nil && p.section == c.exportNames }
	field := uint64(c.WordSize())
	if slices.ContainsFunc(pointers, func(p pointer) bool { return p.offset == 4 && isName(p) }) {
		field = 4
	}
	entry := 3 * field
	if table.Size == 2*field || slices.ContainsFunc(pointers, func(p pointer) bool { return p.offset == 2*field && !isName(p) }) {
		entry = 2 * field
	}
	if table.Size%entry != 0 || table.Size/entry > uint64(len(pointers)) {
		return nil, c.damagedExports()
	}
	exports := make([]Export, table.Size/entry)
	for _, p := range pointers {
		if !isName(p) {
			continue
		}
		switch name := BoundedName(names, p.target); p.offset % entry {
		case field:
			exports[p.offset/entry].Name = name
		case 2 * field:
			exports[p.offset/entry].Namespace = name
		}
	}
	if slices.ContainsFunc(exports, func(e Export) bool { return e.Name == "" }) {
		return nil, c.damagedExports()
	}
	return exports, nil
}

// BoundedName returns the name at an offset, or "" if none ends in good time.
func BoundedName(names []byte, offset uint64) string {
	if offset >= uint64(len(names)) {
		return ""
	}
	name, _, ok := strings.Cut(object.View(names[offset:min(offset+maxNameLength, uint64(len(names)))]), "\x00")
	if !ok {
		return ""
	}
	return name
}

// readCRCs fills in the CRCs of one table's exports. Before Linux 5.19 they were
// relocations, against a number or against a word that holds it.
func (c *Contents) readCRCs(table *object.Section, exports []Export) error {
	data := c.load(table)
	if !FillCRCs(c.Format, data, exports) {
		return c.damagedExports()
	}
	pointers, err := c.pointers(table)
	loaded := map[*object.Section][]byte{}
	for _, p := range pointers {
		crc := CRC(p.target)
		if p.section != nil {
			if _, ok := loaded[p.section]; !ok {
				loaded[p.section] = c.load(p.section)
			}
			held := loaded[p.section]
			if len(held) < 4 || p.target > uint64(len(held)-4) {
				return c.damagedExports()
			}
			crc = CRC(c.Uint32(held[p.target:]))
		}
		exports[p.offset/uint64(len(data)/len(exports))].CRC = crc
	}
	return err
}

// FillCRCs reads a __kcrctab, whose entries were words before Linux 4.10. It reports
// whether there is one for each export.
func FillCRCs(format object.Format, data []byte, exports []Export) bool {
	if len(data) != 4*len(exports) && len(data) != format.WordSize()*len(exports) {
		return false
	}
	format.Is64 = len(data) != 4*len(exports)
	for i := range exports {
		exports[i].CRC = CRC(format.Word(data[i*format.WordSize():]))
	}
	return true
}
