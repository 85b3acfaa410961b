package tenon

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"tenon/internal/debuginfo"
	"tenon/internal/hostfile"
	"tenon/internal/link"
	"tenon/internal/object"
)

// ELF returns the image as an executable, with a segment for each run of pages that
// have the same rights, and with the modules' symbols. See also [Memory.DebugInfo].
func (i *Image) ELF() ([]byte, error) {
	pieces, err := i.elfPieces()
	return bytes.Join(pieces, nil), err
}

// WriteELF writes what [Image.ELF] returns, without holding a second copy of the image.
func (i *Image) WriteELF(w io.Writer) error {
	pieces, err := i.elfPieces()
	for n := 0; n < len(pieces) && err == nil; n++ {
		_, err = w.Write(pieces[n])
	}
	return err
}

func (i *Image) elfPieces() ([][]byte, error) {
	if len(i.segments) >= int(elf.SHN_LORESERVE)/2 {
		return nil, fmt.Errorf("the image has %d segments, too many for an ELF file", len(i.segments))
	}
	w := object.Writer{Header: object.Header{
		Format: i.arch.Format, Type: elf.ET_EXEC, Machine: i.arch.Machine, Flags: i.arch.Flags, Entry: uint64(i.Entry),
	}}
	if i.Data.Address < i.Base {
		i.addData(&w)
	}
	for _, s := range i.segments {
		if s.Access != link.NoAccess {
			i.addSegment(&w, s)
		}
	}
	if i.Data.Address >= i.Base {
		i.addData(&w)
	}
	w.Segments = append(w.Segments, object.OutputSegment{Segment: object.Segment{Type: elf.PT_GNU_STACK, Flags: elf.PF_R | elf.PF_W}})

	count := 1
	for _, table := range i.tables {
		count += table.Raw().Count
	}
	const usualName = 24
	names, symbols := make(object.Strings, 0, count*usualName), make([]object.Symbol, 1, count)
	for _, local := range []bool{true, false} {
		for _, table := range i.tables {
			for s := range table.All() {
				if (s.Scope > link.WeakExport) == local {
					symbols = append(symbols, elfSymbol(s, names.Add(s.Name), w.Sections))
				}
			}
		}
	}
	w.AddSymbols(symbols, names)
	if err := errors.Join(i.addMap(&w), i.addDebugInfo(&w)); err != nil {
		return nil, err
	}
	return w.Pieces(), nil
}

// addData adds the memory at Memory.Data as zeros, since the entry point fills it.
func (i *Image) addData(w *object.Writer) {
	if i.Data.Size == 0 {
		return
	}
	header := object.Section{Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: 1}
	header.Addr, header.Size = uint64(i.Data.Address), i.Data.Size
	index := w.Add(".bss", header, nil)
	segment := object.Segment{Type: elf.PT_LOAD, Flags: elf.PF_R | elf.PF_W, Align: i.pageSize}
	w.Segments = append(w.Segments, object.OutputSegment{Segment: segment, First: index, Last: index})
}

// addMap adds what a later link has to know besides the symbols.
func (i *Image) addMap(w *object.Writer) error {
	brief := *i
	brief.Modules = slices.Clone(i.Modules)
	for n := range brief.Modules {
		brief.Modules[n].Symbols, brief.Modules[n].Imports = nil, nil
	}
	data, err := json.Marshal(&brief)
	w.Add(hostfile.MapSection, object.Section{Type: elf.SHT_PROGBITS, Align: 1}, data)
	return err
}

// describedModule is a module's objects that have debug information.
type describedModule struct {
	objects []link.Input
	symbols *link.Table
}

func (m describedModule) addressOf(name string) uint64 {
	s, _ := m.symbols.Lookup(name)
	return s.Addr
}

func (i *Image) addDebugInfo(w *object.Writer) error {
	var sections debuginfo.Sections
	for _, m := range i.described {
		for _, in := range m.objects {
			f, err := object.Parse(in.Name, in.Data)
			if err != nil {
				return err
			}
			if err := sections.Add(f, m.addressOf); err != nil {
				return err
			}
		}
	}
	for _, name := range sections.Names {
		w.Add(name, object.Section{Type: elf.SHT_PROGBITS, Align: 1}, sections.Data[name])
	}
	return nil
}

func (i *Image) addSegment(w *object.Writer, s link.Segment) {
	name, sectionFlags, flags := ".rodata", elf.SHF_ALLOC, elf.PF_R
	data := i.Bytes[s.Offset:][:s.Size]
	switch s.Access {
	case link.Execute:
		name, sectionFlags, flags = ".text", sectionFlags|elf.SHF_EXECINSTR, flags|elf.PF_X
	case link.Write:
		name, sectionFlags, flags = ".data", sectionFlags|elf.SHF_WRITE, flags|elf.PF_W
		data = data[:len(bytes.TrimRight(data, "\x00"))]
	}
	addr := uint64(i.Base) + s.Offset
	first := w.Add(name, object.Section{Type: elf.SHT_PROGBITS, Flags: sectionFlags, Addr: addr, Align: 1}, data)
	last := first
	if filled := uint64(len(data)); filled < s.Size {
		last = w.Add(".bss", object.Section{Type: elf.SHT_NOBITS, Flags: sectionFlags, Addr: addr + filled, Size: s.Size - filled, Align: 1}, nil)
	}
	w.Segments = append(w.Segments, object.OutputSegment{
		Segment: object.Segment{Type: elf.PT_LOAD, Flags: flags, Align: i.pageSize}, First: first, Last: last,
	})
}

func elfSymbol(s link.Symbol, name uint32, sections []object.OutputSection) object.Symbol {
	bind := [...]elf.SymBind{link.Export: elf.STB_GLOBAL, link.WeakExport: elf.STB_WEAK, link.Local: elf.STB_LOCAL}[s.Scope]
	kind, section := elf.STT_OBJECT, uint32(sort.Search(len(sections), func(i int) bool { return sections[i].Addr > s.Addr }))
	if s.Kind == link.Function {
		kind = elf.STT_FUNC
	}
	if s.Kind == link.Constant || section == 0 {
		kind, section = elf.STT_NOTYPE, object.SectionAbsolute
	}
	return object.Symbol{NameOffset: name, Section: section, Info: elf.ST_INFO(bind, kind), Value: s.Addr, Size: s.Size}
}
