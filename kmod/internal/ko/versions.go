package ko

import (
	"math"
	"slices"
	"strings"

	"tenon/internal/object"
)

func (r *Reader) readVersions(m *Module) error {
	c := &r.contents
	r.records = c.classicRecords(r.records[:0])
	if c.extCRCs == nil && c.extNames == nil {
		m.Versions = Versioning{Present: c.versions != nil, Layout: applyRecords(r.records, m.Imports)}
		return nil
	}
	m.Classic = &ClassicView{Imports: slices.Clone(m.Imports)}
	m.Classic.Versions = Versioning{Present: c.versions != nil, Layout: applyRecords(r.records, m.Classic.Imports)}
	m.Classic.Unpaired = c.extCRCs == nil || c.extNames == nil

	r.records = r.records[:0]
	names := object.View(c.load(c.extNames))
	for crcs := c.load(c.extCRCs); len(crcs) >= 4; crcs = crcs[4:] {
		name, rest, ok := strings.Cut(names, "\x00")
		if !ok {
			m.Classic.Unpaired = true
			break
		}
		r.records = append(r.records, record{c.undotted(name), uint64(c.Uint32(crcs))})
		names = rest
	}
	m.Versions = Versioning{Present: true, Extended: true, Layout: applyRecords(r.records, m.Imports)}
	return nil
}

// classicRecords appends the records of __versions.
func (c *Contents) classicRecords(records []record) []record {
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
		records = append(records, record{c.undotted(object.Strings(data[:64]).At(uint32(c.WordSize()))), c.Word(data)})
	}
	return records
}

// applyRecords gives the imports their CRCs, and returns module_layout's record.
func applyRecords(records []record, imports []Import) Import {
	apply := func(to *Import, from record) {
		to.CRC = CRC(from.crc)
		to.HasCRC = true
		to.tooWide = from.crc > math.MaxUint32
	}
	// modpost writes the records nearly in the order of the symbols, so a search that goes on from
	// the last find is short. If it is not, or a record is left over and may hide another, an index decides.
	next, budget, found := 0, 16*len(records), 0
	for i := range imports {
		for tried := 0; tried < len(records) && budget > 0; tried++ {
			r := &records[next]
			next++
			if next == len(records) {
				next = 0
			}
			budget--
			if r.name == imports[i].Name {
				apply(&imports[i], *r)
				found++
				break
			}
		}
	}
	if budget == 0 || found+1 != len(records) {
		index := make(map[string]record, len(records))
		for _, r := range slices.Backward(records) {
			index[r.name] = r
		}
		for i := range imports {
			if r, ok := index[imports[i].Name]; ok {
				apply(&imports[i], r)
			}
		}
	}
	layout := Import{Name: LayoutSymbol}
	if j := slices.IndexFunc(records, func(r record) bool { return r.name == LayoutSymbol }); j >= 0 {
		apply(&layout, records[j])
	}
	return layout
}

// Versioning is what a module's version records say beside the imports' CRCs.
type Versioning struct {
	Present, Extended bool
	Layout            Import
}

// ClassicView is a module as a kernel sees it that knows no extended records.
type ClassicView struct {
	Versions Versioning
	Imports  []Import
	// Unpaired is set if the extended records lack some of their names or CRCs.
	Unpaired bool
}

type record struct {
	name string
	crc  uint64
}

// Versioned returns everything whose CRC the loader compares.
func (m *Module) Versioned() []Import { return append([]Import{m.Versions.Layout}, m.Imports...) }
