package hostfile

import (
	"bytes"
	"debug/elf"
	"math"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
)

func (h *Host) readELF(data []byte, at *uint64) error {
	f, err := object.Parse(h.Name, data)
	if err != nil {
		return err
	}
	if f.Type == elf.ET_REL {
		return f.Errorf("is %s, whose symbols have no addresses yet; name the linked host", f.Kind())
	}
	moved := uint64(0)
	if at != nil {
		moved = *at - firstAddress(f)
	}
	h.IsUnplaced = f.Type == elf.ET_DYN && at == nil
	if section := f.Section(MapSection); section != nil {
		err = h.readMap(f.Bytes(section))
	} else {
		h.readMachine(f)
	}
	if err != nil {
		return err
	}
	return h.readSymbols(f, moved)
}

func (h *Host) readMachine(f *object.File) {
	a, err := arch.For(&f.Header)
	if err != nil {
		h.ArchError = f.Errorf("%w", err)
		return
	}
	h.Arch, h.ArchError = a.Including(f)
}

// firstAddress returns that of the lowest segment.
func firstAddress(f *object.File) uint64 {
	first := uint64(math.MaxUint64)
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD {
			first = min(first, s.Addr)
		}
	}
	return first
}

func (h *Host) readSymbols(f *object.File, moved uint64) error {
	table, err := f.Symbols(elf.SHT_SYMTAB)
	if err == nil && table.Len() == 0 {
		table, err = f.Symbols(elf.SHT_DYNSYM)
	}
	if err != nil {
		return err
	}
	const smallestImage = 64
	hasContents := map[uint32]bool{} // by section
	for i := 1; i < table.Len(); i++ {
		s := table.At(i)
		if s.Section == object.SectionUndefined || s.Type() == elf.STT_TLS || s.Type() == object.TypeIFunc {
			continue
		}
		addr := s.Value
		if s.Section != object.SectionAbsolute {
			addr += moved
		}
		if s.Size > 0 {
			hasContents[s.Section] = true
		}
		if s.Type() == elf.STT_OBJECT && s.Size >= smallestImage && !h.IsImage {
			h.room = append(h.room, span{addr: addr, size: s.Size})
		}
		if s.Bind() == elf.STB_LOCAL {
			continue
		}
		name := strings.Clone(table.Name(s))
		if err := h.add(name, addr, s.Bind() == elf.STB_WEAK); err != nil {
			return f.Errorf("%w", err)
		}
		if name == "erl_id" && !h.IsImage {
			h.Modules = append(h.Modules, stringVia(f, s.Value))
		}
	}
	if !h.IsImage {
		h.readMemory(f, moved, hasContents)
	}
	return nil
}

// readMemory lists what the file occupies. A zero-filled section without symbols is room
// that a linker script has set aside.
func (h *Host) readMemory(f *object.File, moved uint64, hasContents map[uint32]bool) {
	knowsContents := f.SectionOfType(elf.SHT_SYMTAB) != nil
	for i := range f.Sections {
		s := &f.Sections[i]
		if s.Flags&elf.SHF_ALLOC == 0 || s.Flags&elf.SHF_TLS != 0 {
			continue
		}
		used := span{strings.Clone(f.SectionName(s)), s.Addr + moved, s.Size}
		h.used = append(h.used, used)
		isBlank := s.Type == elf.SHT_NOBITS && !hasContents[uint32(i)] && knowsContents
		name := strings.ToLower(used.name)
		if isBlank && !strings.Contains(name, "stack") && !strings.Contains(name, "bss") {
			h.room = append(h.room, used)
		}
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_LOAD && s.LoadAddr != s.Addr && s.LoadAddr != 0 {
			h.used = append(h.used, span{"the stored data", s.LoadAddr + moved, s.FileSize})
		}
	}
}

// stringVia returns the string that a variable points to, or "".
func stringVia(f *object.File, variable uint64) string {
	from := func(addr uint64) []byte {
		for i := range f.Segments {
			if s := &f.Segments[i]; s.Type == elf.PT_LOAD && addr-s.Addr < s.FileSize {
				return f.SegmentBytes(s)[addr-s.Addr:]
			}
		}
		return nil
	}
	var pointer [8]byte // whose last bytes the file leaves out if they are zeros
	copy(pointer[:], from(variable))
	s, _, _ := bytes.Cut(from(f.Word(pointer[:])), []byte{0})
	return string(s)
}
