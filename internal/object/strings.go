package object

import (
	"bytes"
	"unsafe"
)

// Strings is a table of NUL-terminated names.
type Strings []byte

// At returns the name at offset, without copying it. An offset outside the
// table gives "".
func (t Strings) At(offset uint32) string {
	if uint64(offset) >= uint64(len(t)) {
		return ""
	}
	name := t[offset:]
	if end := bytes.IndexByte(name, 0); end >= 0 {
		name = name[:end]
	}
	return View(name)
}

// Add appends a name and returns its offset.
func (t *Strings) Add(name string) uint32 {
	if len(*t) == 0 {
		*t = append(*t, 0)
	}
	if name == "" {
		return 0
	}
	offset := len(*t)
	*t = append(append(*t, name...), 0)
	return uint32(offset)
}

// View returns b as a string that shares its memory.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
