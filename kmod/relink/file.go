package relink

import (
	"tenon/internal/arch"
	"tenon/internal/object"
)

// machine is the only one whose modules are bound by address.
var machine = arch.X86_64

// maxNames bounds the bytes of the names that are taken from a kernel.
const maxNames = 256 << 20

// A file is a module that is being edited.
type file struct{ *object.Editor }

type (
	section   = object.EditedSection
	reference = object.Reference
)

func parseFile(name string, data []byte) (*file, error) {
	editor, err := object.Edit(name, data)
	return &file{editor}, err
}

// isRelative reports whether a relocation stores a 32-bit distance to its symbol.
func isRelative(kind uint32) bool {
	how := machine.Reloc(kind)
	return how.Base == arch.Place && how.Size == 4 && (how.Operand == arch.Symbol || how.Operand == arch.Branch)
}
