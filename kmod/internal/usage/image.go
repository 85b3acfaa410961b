package usage

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/cilium/ebpf/btf"

	"tenon/internal/object"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
)

// An image is a module's sections and imports, as values.
type image struct {
	flow
	*finder
	file     *ko.Contents
	sections []*section // nil for those that are not loaded
	imports  map[uint32]*value
}

type section struct {
	value  *value
	data   []byte
	relocs []object.Reloc // by offset
}

// trace follows the pointers in a module's code and data, and returns them with their types.
func (f *finder) trace(file *ko.Contents) []*value {
	m := &image{finder: f, file: file, sections: make([]*section, len(file.Sections)), imports: map[uint32]*value{}}
	m.word, m.shapes = int64(file.WordSize()), f.sets[0].Shapes()
	m.readSections()
	for i, s := range m.sections {
		if s != nil && file.Sections[i].Flags&elf.SHF_EXECINSTR != 0 {
			m.traceX86(s)
		} else if s != nil {
			m.traceData(s)
		}
	}
	m.spread()
	return m.values
}

func (m *image) readSections() {
	for i := range m.file.Sections {
		if s := &m.file.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 {
			m.sections[i] = &section{value: &value{section: true}, data: m.file.Bytes(s)}
			if s.Flags&elf.SHF_EXECINSTR != 0 {
				m.sections[i].value.functions = map[int64]*function{}
				m.functionAt(place{m.sections[i].value, 0})
			}
		}
	}
	for i := range m.file.Sections {
		s := &m.file.Sections[i]
		if to := m.sectionAt(s.Info); s.IsRelocs() && to != nil {
			relocs, _ := m.file.Relocs(s) // the verdict refuses a damaged table
			to.relocs = relocs.All()
			slices.SortFunc(to.relocs, func(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) })
		}
	}
	for i := range m.file.Symtab.Len() {
		s := m.file.Symtab.At(i)
		if home := m.sectionAt(s.Section); s.Type() == elf.STT_FUNC && home != nil && home.value.functions != nil {
			m.functionAt(place{home.value, int64(s.Value)})
		}
	}
}

func (m *image) sectionAt(index uint32) *section {
	if int64(index) >= int64(len(m.sections)) {
		return nil
	}
	return m.sections[index]
}

func (s *section) relocsIn(start, end int64) []object.Reloc {
	before := func(r object.Reloc, at int64) int { return cmp.Compare(r.Offset, uint64(at)) }
	first, _ := slices.BinarySearchFunc(s.relocs, start, before)
	last := first
	for last < len(s.relocs) && s.relocs[last].Offset < uint64(end) {
		last++
	}
	if last == first {
		return nil
	}
	return s.relocs[first:last]
}

// traceData notes the pointers that a section starts with, such as those to callbacks.
func (m *image) traceData(s *section) {
	for _, r := range s.relocs {
		if to := m.target(r); r.Type == uint32(elf.R_X86_64_64) && to.value != nil {
			m.store(place{s.value, int64(r.Offset)}, to)
		}
	}
}

// importName returns "" for a symbol of the module's own.
func (m *image) importName(r object.Reloc) string {
	if int64(r.Symbol) >= int64(m.file.Symtab.Len()) {
		return ""
	}
	s := m.file.Symtab.At(int(r.Symbol))
	if m.sectionAt(s.Section) != nil {
		return ""
	}
	return m.file.Symtab.Name(s)
}

func (m *image) target(r object.Reloc) place {
	if int64(r.Symbol) >= int64(m.file.Symtab.Len()) {
		return place{}
	}
	s := m.file.Symtab.At(int(r.Symbol))
	if home := m.sectionAt(s.Section); home != nil {
		return place{home.value, int64(s.Value) + r.Addend}
	}
	if m.imports[r.Symbol] == nil {
		name := m.file.Symtab.Name(s)
		v := m.newValue()
		v.vouched = !slices.Contains(m.bound, name)
		m.imports[r.Symbol] = v
		if t := m.symbolType(name); t != nil {
			m.learn(place{v, 0}, types.Bare(t))
		}
	}
	return place{m.imports[r.Symbol], r.Addend}
}

// symbolType returns nil if no set knows the symbol.
func (f *finder) symbolType(name string) btf.Type {
	t, known := f.symbols[name]
	for i := 0; !known && t == nil && name != "" && i < len(f.sets); i++ {
		t = f.sets[i].Symbol(name)
	}
	f.symbols[name] = t
	return t
}
