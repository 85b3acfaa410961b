package relink

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"tenon/internal/object"
)

// A walk finds all that some references lead to. It errs on the side of too much.
type walk struct {
	*file
	parts   map[*section]*parts
	pending []part
	// imports holds the table through which each undefined symbol was reached.
	imports map[uint32]string
	table   string
}

// parts is a section, cut where each function or variable starts or ends.
type parts struct {
	cuts    []uint64
	starts  map[uint64]bool // of each symbol: true for a function, false for its padding
	reached map[uint64]bool
	relocs  []object.Reloc // by offset
}

type part struct {
	in         *section
	start, end uint64
}

// A spot is an offset in a section. The section is nil for what is not in the module.
type spot struct {
	in *section
	at uint64
}

func (s spot) plus(offset uint64) spot { return spot{s.in, s.at + offset} }

// bytes returns nil if there are not so many.
func (s spot) bytes(count uint64) []byte {
	if s.in == nil || s.at > uint64(len(s.in.Data)) || count > uint64(len(s.in.Data))-s.at {
		return nil
	}
	return s.in.Data[s.at:][:count]
}

func newWalk(f *file) *walk {
	w := &walk{file: f, parts: map[*section]*parts{}, imports: map[uint32]string{}}
	for _, s := range f.Sections {
		w.parts[s] = &parts{
			cuts: []uint64{0, uint64(len(s.Data))}, starts: map[uint64]bool{}, reached: map[uint64]bool{},
		}
	}
	for r := range f.References() {
		w.parts[r.In].relocs = append(w.parts[r.In].relocs, *r.Reloc)
	}
	w.cutAtSymbols()
	w.cutFragments()
	w.sortParts()
	w.addDetours()
	w.sortParts()
	return w
}

func (w *walk) cutAtSymbols() {
	for i, s := range w.Symbols {
		p := w.parts[w.Home(uint32(i))]
		if p != nil && s.Size > 0 && (s.Type() == elf.STT_FUNC || s.Type() == elf.STT_OBJECT) {
			p.cuts = append(p.cuts, s.Value, s.Value+s.Size)
			p.starts[s.Value] = !strings.HasPrefix(s.Name, "__pfx_")
		}
	}
}

func (w *walk) sortParts() {
	for _, p := range w.parts {
		slices.Sort(p.cuts)
		slices.SortStableFunc(p.relocs, func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) })
	}
}

// around returns the bounds of the part that holds an offset within the section.
func (p *parts) around(at uint64) (start, end uint64) {
	i := sort.Search(len(p.cuts), func(i int) bool { return p.cuts[i] > at })
	return p.cuts[i-1], p.cuts[i]
}

// from returns the relocations at and after an offset.
func (p *parts) from(at uint64) []object.Reloc {
	return p.relocs[sort.Search(len(p.relocs), func(i int) bool { return p.relocs[i].Offset >= at }):]
}

func (w *walk) target(r reference) spot {
	return spot{w.Home(r.Symbol), w.Symbols[r.Symbol].Value + uint64(r.Addend) + w.machine.bias(r)}
}

func (w *walk) referenceAt(field spot) (reference, bool) {
	if field.in == nil {
		return reference{}, false
	}
	relocs := w.parts[field.in].from(field.at)
	if len(relocs) == 0 || relocs[0].Offset != field.at {
		return reference{}, false
	}
	return reference{Reloc: &relocs[0], In: field.in}, true
}

// touch notes a reference if it is to an import, and goes no further.
func (w *walk) touch(r reference) {
	if w.Home(r.Symbol) == nil {
		w.imports[r.Symbol] = cmp.Or(w.imports[r.Symbol], w.table)
	}
}

// touchFields touches the pointers at some offsets in a structure.
func (w *walk) touchFields(structure spot, offsets ...uint64) {
	for _, offset := range offsets {
		if r, found := w.referenceAt(structure.plus(offset)); found {
			w.touch(r)
		}
	}
}

// follow has finish go through all that a reference leads to.
func (w *walk) follow(r reference) {
	w.touch(r)
	if s := w.Symbols[r.Symbol]; s.Type() != elf.STT_SECTION {
		w.reach(spot{w.Home(r.Symbol), s.Value})
	}
	w.reach(w.target(r))
}

// reach leaves tables alone, since each is entered by its own rule.
func (w *walk) reach(s spot) {
	if s.bytes(1) == nil || !isOrdinary(s.in) {
		return
	}
	p := w.parts[s.in]
	start, end := p.around(s.at)
	if !p.reached[start] {
		p.reached[start] = true
		w.pending = append(w.pending, part{s.in, start, end})
	}
}

// reachAll reaches all that overlaps a stretch of a section.
func (w *walk) reachAll(stretch part) {
	for at := stretch.start; at < min(stretch.end, uint64(len(stretch.in.Data))); {
		w.reach(spot{stretch.in, at})
		_, at = w.parts[stretch.in].around(at)
	}
}

func (w *walk) finish() {
	for len(w.pending) > 0 {
		next := w.pending[len(w.pending)-1]
		w.pending = w.pending[:len(w.pending)-1]
		w.visit(next)
	}
}

func (w *walk) visit(v part) {
	relocs := w.parts[v.in].from(v.start)
	for i := 0; i < len(relocs) && relocs[i].Offset < v.end; i++ {
		w.follow(reference{Reloc: &relocs[i], In: v.in})
	}
	if v.in.IsCode() {
		w.machine.visitCode(w, v)
	}
}

// isRelocated reports whether a relocation starts in the four bytes at an offset. Its
// zeros would make a likely distance of the opcode before them.
func (p *parts) isRelocated(at uint64) bool {
	relocs := p.from(at)
	return len(relocs) > 0 && relocs[0].Offset < at+4
}
