package relink

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"tenon/internal/object"
)

// The guard runs where the module's init function would. Before that the kernel walks
// the module's tables (jump labels, static calls, trace events, exports and more), and
// runs its constructors and the code that sets its parameters. None of these may lead to
// a bound address.

// isOrdinary reports whether the kernel leaves a section's contents to the module.
// Each release brings new tables, so it is the ordinary sections that are listed.
func (s *section) isOrdinary() bool {
	return s.isCode() || slices.ContainsFunc([]string{".data", ".rodata", ".init.data", ".init.rodata", ".exit.data", ".ref.data"},
		func(name string) bool { return s.name == name || strings.HasPrefix(s.name, name+".") })
}

// startsCode reports whether the kernel calls what a table points to.
func (s *section) startsCode() bool {
	return s.name == "__param" || strings.HasPrefix(s.name, ".init_array") || strings.HasPrefix(s.name, ".ctors")
}

// A walk finds all that some tables lead to. It errs on the side of too much.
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
	starts  map[uint64]bool // of functions
	reached map[uint64]bool
	relocs  []object.Reloc // by offset
}

type part struct {
	in         *section
	start, end uint64
}

// earlyImports returns the undefined symbols that the kernel may reach before the guard
// runs, each with the section that it starts from.
func (f *file) earlyImports() map[uint32]string {
	w := &walk{file: f, parts: map[*section]*parts{}, imports: map[uint32]string{}}
	var roots []reference
	for r := range f.references() {
		if r.in.startsCode() {
			roots = append(roots, r)
		} else if !r.in.isOrdinary() && f.home(r.Symbol) == nil {
			w.imports[r.Symbol] = r.in.name
		}
	}
	if len(roots) > 0 {
		w.cut()
	}
	for i, r := range roots {
		if w.table = r.in.name; !w.isPlainParameter(roots, i) {
			w.follow(*r.Reloc, r.in)
		}
		for len(w.pending) > 0 {
			next := w.pending[len(w.pending)-1]
			w.pending = w.pending[:len(w.pending)-1]
			w.visit(next)
		}
	}
	return w.imports
}

// isPlainParameter reports whether a reference is to the module's own variable behind a
// parameter of one of the kernel's simple types, which is written to and never followed.
func (w *walk) isPlainParameter(roots []reference, i int) bool {
	const size, opsAt, variableAt = 40, 16, 32 // of struct kernel_param
	r := roots[i]
	if r.in.name != "__param" || r.Offset%size != variableAt || i == 0 || w.home(r.Symbol) == nil {
		return false
	}
	ops := roots[i-1]
	return ops.Offset == r.Offset-variableAt+opsAt && w.home(ops.Symbol) == nil && strings.HasPrefix(w.symbols[ops.Symbol].name, "param_ops_")
}

func (w *walk) cut() {
	for _, s := range w.sections {
		if s.isLoaded() && s.isOrdinary() {
			w.parts[s] = &parts{cuts: []uint64{0, s.Size}, starts: map[uint64]bool{}, reached: map[uint64]bool{}}
		}
	}
	for i, s := range w.symbols {
		if p := w.parts[w.home(uint32(i))]; p != nil && s.Size > 0 && (s.Type() == elf.STT_FUNC || s.Type() == elf.STT_OBJECT) {
			p.cuts = append(p.cuts, s.Value, s.Value+s.Size)
			p.starts[s.Value] = !strings.HasPrefix(s.name, "__pfx_") // which is padding
		}
	}
	for r := range w.references() {
		if p := w.parts[r.in]; p != nil {
			p.relocs = append(p.relocs, *r.Reloc)
		}
	}
	for _, p := range w.parts {
		slices.Sort(p.cuts)
		slices.SortFunc(p.relocs, func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) })
	}
}

func (w *walk) follow(r object.Reloc, from *section) {
	home := w.home(r.Symbol)
	if home == nil {
		w.imports[r.Symbol] = cmp.Or(w.imports[r.Symbol], w.table)
		return
	}
	s := w.symbols[r.Symbol]
	if s.Type() != elf.STT_SECTION {
		w.reach(home, s.Value)
	}
	at := s.Value + uint64(r.Addend)
	if from.isCode() && isRelative(r.Type) {
		at += 4 // from the end of the instruction
	}
	w.reach(home, at)
}

func (w *walk) reach(s *section, at uint64) {
	p := w.parts[s]
	if p == nil || at >= uint64(len(s.data)) {
		return
	}
	i := sort.Search(len(p.cuts), func(i int) bool { return p.cuts[i] > at })
	if start := p.cuts[i-1]; !p.reached[start] {
		p.reached[start] = true
		w.pending = append(w.pending, part{s, start, p.cuts[i]})
	}
}

func (w *walk) visit(v part) {
	p := w.parts[v.in]
	first := sort.Search(len(p.relocs), func(i int) bool { return p.relocs[i].Offset >= v.start })
	for i := first; i < len(p.relocs) && p.relocs[i].Offset < v.end; i++ {
		w.follow(p.relocs[i], v.in)
	}
	// Within a section, calls and jumps have no relocations: take any bytes for one that
	// give the distance to a function.
	for at, code := v.start+1, v.in.data; v.in.isCode() && at < v.end; at++ {
		if to := at + 1 + uint64(int8(code[at])); p.starts[to] && isShortJump(code[at-1]) {
			w.reach(v.in, to)
		}
		if at+4 <= v.end {
			if distance := int32(binary.LittleEndian.Uint32(code[at:])); distance != 0 && p.starts[at+4+uint64(distance)] {
				w.reach(v.in, at+4+uint64(distance))
			}
		}
	}
}

func isShortJump(opcode byte) bool { return opcode == 0xeb || opcode&0xf0 == 0x70 }

func isRelative(kind uint32) bool {
	return kind == uint32(elf.R_X86_64_PC32) || kind == uint32(elf.R_X86_64_PLT32)
}
