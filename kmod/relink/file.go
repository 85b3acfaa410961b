package relink

import (
	"debug/elf"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// maxNames bounds the bytes of the names that are taken from a kernel.
const maxNames = 256 << 20

// A file is a module that is being edited.
type file struct {
	*object.Editor
	arch    *arch.Arch
	machine machine // nil if it cannot be bound by address
}

type (
	section   = object.EditedSection
	reference = object.Reference
)

func parseFile(name string, data []byte) (*file, error) {
	editor, err := object.Edit(name, data)
	if err != nil {
		return nil, err
	}
	a, _ := arch.For(&editor.Header) // a module of any other may still use exports
	return &file{editor, a, machineOf(a)}, nil
}

// findOrAdd returns the index of a section of tenon's own.
func (f *file) findOrAdd(name string, flags elf.SectionFlag) uint32 {
	if at := f.Find(name); at != 0 {
		return at
	}
	return f.Add(&section{Name: name, Section: object.Section{Type: elf.SHT_PROGBITS, Flags: flags, Align: 16}})
}

// isRelative reports whether a relocation stores a 32-bit distance to its symbol.
func isRelative(a *arch.Arch, kind uint32) bool {
	how := a.Reloc(kind)
	return how.Base == arch.Place && how.Size == 4 && (how.Operand == arch.Symbol || how.Operand == arch.Branch)
}
