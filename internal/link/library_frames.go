package link

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"

	"tenon/internal/object"
)

// frameTable is an object's .eh_frame, taken apart.
type frameTable struct {
	sectionOf
	records []*frameRecord
}

// frameRecord describes a function, or is a CIE, which has what several have in common.
type frameRecord struct {
	offset uint64
	data   []byte
	relocs []object.Reloc
	// common is nil in a CIE.
	common   *frameRecord
	function sectionOf
}

// The offsets in a function's record of the distance to its CIE, and of its address.
const commonField, functionField = 4, 8

func (p *Plan) splitFrames(at *relocated) (*frameTable, error) {
	relocs := at.relocs.All()
	slices.SortStableFunc(relocs, func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) })
	t := &frameTable{sectionOf: sectionOf{at.input, at.index}}
	commons := map[uint64]*frameRecord{}
	for offset := uint64(0); offset+functionField <= uint64(len(at.code)); {
		rest := at.code[offset:]
		size := 4 + uint64(at.Uint32(rest))
		back := uint64(at.Uint32(rest[commonField:]))
		record := &frameRecord{offset: offset, common: commons[offset+commonField-back]}
		if size < functionField || size > uint64(len(rest)) || back != 0 && record.common == nil {
			return nil, at.Errorf("damaged unwind record at %s", at.describe(at.index, offset))
		}
		record.data = rest[:size]
		if back == 0 {
			commons[offset] = record
		}
		for ; len(relocs) > 0 && relocs[0].Offset < offset+size; relocs = relocs[1:] {
			record.relocs = append(record.relocs, relocs[0])
			// A function that is another object's has its record there.
			to := p.target(at.input, relocs[0])
			if back != 0 && relocs[0].Offset == offset+functionField && to.input == at.input {
				record.function = to
			}
		}
		t.records = append(t.records, record)
		offset += size
	}
	return t, nil
}

// keep closes the table up, in a copy of the object, around the records of some functions.
func (t *frameTable) keep(wanted func(function sectionOf) bool) {
	var data []byte
	var relocs []object.Reloc
	moved := map[*frameRecord]uint64{}
	add := func(record *frameRecord) {
		moved[record] = uint64(len(data))
		for _, r := range record.relocs {
			r.Offset += moved[record] - record.offset
			relocs = append(relocs, r)
		}
		data = append(data, record.data...)
	}
	for _, record := range t.records {
		if !wanted(record.function) {
			continue
		}
		if _, ok := moved[record.common]; !ok {
			add(record.common)
		}
		add(record)
		field := moved[record] + commonField
		binary.LittleEndian.PutUint32(data[field:], uint32(field-moved[record.common]))
	}
	t.Data = slices.Clip(t.Data)
	replace := func(s *object.Section, content []byte) {
		s.Offset, s.Size = uint64(len(t.Data)), uint64(len(content))
		t.Data = append(t.Data, content...)
	}
	replace(&t.Sections[t.index], data)
	for i := range t.Sections {
		if s := &t.Sections[i]; s.IsRelocs() && s.Info == t.index {
			var table []byte
			for _, r := range relocs {
				table = t.AppendReloc(table, r, s.Type == elf.SHT_RELA)
			}
			replace(s, table)
		}
	}
}
