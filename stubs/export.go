package stubs

import (
	"debug/elf"
	"slices"

	"tenon/internal/object"
)

// exported returns a stub's template with the stub made visible.
func (t *template) exported() *template {
	e := must(object.Edit(t.Name, t.Data))
	e.Symbols[e.Globals["FUNCTION"]].Other = byte(elf.STV_DEFAULT)
	code := e.Find(".text")
	e.RelocsOf(code).Name = ".rela" + exportSection
	e.Sections[code].Name = exportSection
	return parseTemplate(t.Name, e.Bytes())
}

// addExports gives each module one member for all its stubs. A shim takes them all, and
// GNU ld needs 45 kB for each member that it links.
func (b *builder) addExports(modules []*module) {
	t := b.templates["function.o"].exported()
	byModule := map[*module][]*function{}
	for _, f := range b.functions {
		byModule[f.module] = append(byModule[f.module], f)
	}
	for _, m := range modules {
		if functions := byModule[m]; functions != nil {
			b.add(t.repeat(b.nextName(), functions, b.moduleSymbols[m]))
		}
	}
}

// repeat returns a member with a copy of the exported template's stub and slot for each function.
func (t *template) repeat(name string, functions []*function, moduleSymbol string) object.OutputMember {
	e := must(object.Edit(t.Name, t.Data))
	e.Symbols[e.Globals["MODULE"]].Name = moduleSymbol
	stub := e.Symbols[e.Globals["FUNCTION"]]
	slotsIndex := e.Find(slotSection)
	e.RemoveSymbol(e.Globals["FUNCTION"])
	e.Symbols = slices.Grow(e.Symbols, len(functions))
	code := newRepeater(e, stub.Section, len(functions))
	slots := newRepeater(e, slotsIndex, len(functions))
	nameBytes := 0
	for _, f := range functions {
		nameBytes += int(roomFor(f, len(slots.data)).slot)
	}
	slots.section.Data = slices.Grow(slots.section.Data, len(functions)*len(slots.data)+nameBytes)

	member := object.OutputMember{Name: name, Symbols: make([]string, len(functions))}
	for i, f := range functions {
		slot := slots.add(0)
		slots.section.Data = append(append(slots.section.Data, f.sought()...), 0)
		slots.section.Data = append(append(slots.section.Data, f.version...), 0)
		slots.pad()
		stub.Name, stub.Value = f.symbol(), code.add(int64(slot)) // all that a stub refers to is its slot
		e.Symbols = append(e.Symbols, stub)
		member.Symbols[i] = stub.Name
	}
	member.Data = e.Bytes()
	return member
}

// A repeater fills a section with copies of what it held.
type repeater struct {
	section, table *object.EditedSection
	data           []byte
	relocs         []object.Reloc
}

func newRepeater(e *object.Editor, index uint32, count int) *repeater {
	r := &repeater{section: e.Sections[index], table: e.RelocsOf(index)}
	r.data, r.relocs = r.section.Data, r.table.Relocs
	r.section.Data, r.table.Relocs = nil, make([]object.Reloc, 0, count*len(r.relocs))
	return r
}

// add appends a copy whose references reach that much further, and returns its offset.
func (r *repeater) add(further int64) uint64 {
	offset := uint64(len(r.section.Data))
	r.section.Data = append(r.section.Data, r.data...)
	for _, reloc := range r.relocs {
		reloc.Offset += offset
		reloc.Addend += further
		r.table.Relocs = append(r.table.Relocs, reloc)
	}
	return offset
}

func (r *repeater) pad() {
	size := uint64(len(r.section.Data))
	r.section.Data = append(r.section.Data, make([]byte, object.AlignUp(size, r.section.Align)-size)...)
}
