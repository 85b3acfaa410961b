package object

import (
	"debug/elf"
	"strings"
)

const hiddenVersion = 0x8000

// Version returns the version that symbol i has or asks for, or "". A definition
// that is not the default is only for references that name its version.
func (d *Dynamic) Version(i int) (name string, isDefault bool) {
	if len(d.versionOf) < 2*i+2 {
		return "", true
	}
	entry := d.file.Uint16(d.versionOf[2*i:])
	if index := int(entry &^ hiddenVersion); index > 1 && index < len(d.versionNames) {
		name = d.versionNames[index]
	}
	return name, entry&hiddenVersion == 0 || name == ""
}

// Find returns the definition that a reference to "name" or "name@version" is linked to.
func (d *Dynamic) Find(name string) (s Symbol, version string, ok bool) {
	bare, wanted, _ := strings.Cut(name, "@")
	for i := range d.Named(bare) {
		entry := d.Symbols.At(i)
		version, isDefault := d.Version(i)
		matches := wanted == "" && isDefault || wanted != "" && (version == wanted || version == "")
		if matches && entry.Section != SectionUndefined && entry.Bind() != elf.STB_LOCAL {
			return entry, version, true
		}
	}
	return Symbol{}, "", false
}

func (d *Dynamic) readVersions() error {
	f := d.file
	d.versionOf = d.from(elf.DT_VERSYM)
	budget := 2 * hiddenVersion // more records than that must be a loop
	// walk visits a chain of records that each end with the distance to the next.
	walk := func(b []byte, size int, visit func(record []byte) bool) bool {
		for ; len(b) >= size && budget > 0 && visit(b); b = after(b, f.Uint32(b[size-4:])) {
			budget--
			if f.Uint32(b[size-4:]) == 0 {
				return true
			}
		}
		return false
	}
	name := func(index uint16, offset uint32) bool {
		for index &^= hiddenVersion; len(d.versionNames) <= int(index); {
			d.versionNames = append(d.versionNames, "")
		}
		d.versionNames[index] = d.Symbols.Names.At(offset)
		return true
	}
	if b := d.from(elf.DT_VERDEF); b != nil && !walk(b, 20, func(definition []byte) bool {
		aux := after(definition, f.Uint32(definition[12:]))
		return len(aux) >= 4 && name(f.Uint16(definition[4:]), f.Uint32(aux))
	}) {
		return d.damaged(elf.DT_VERDEF)
	}
	if b := d.from(elf.DT_VERNEED); b != nil && !walk(b, 16, func(library []byte) bool {
		return walk(after(library, f.Uint32(library[8:])), 16, func(need []byte) bool {
			return name(f.Uint16(need[6:]), f.Uint32(need[8:]))
		})
	}) {
		return d.damaged(elf.DT_VERNEED)
	}
	return nil
}

func after(b []byte, distance uint32) []byte { return b[min(uint64(distance), uint64(len(b))):] }
