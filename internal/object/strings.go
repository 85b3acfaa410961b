package object

import (
	"bytes"
	"strings"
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

// An Arena copies names out of a mapped file, end to end in the order of their use.
type Arena struct{ block strings.Builder }

// Keep returns a copy of name.
func (a *Arena) Keep(name string) string {
	if a.block.Cap()-a.block.Len() < len(name) {
		size := min(2*a.block.Cap(), 1<<20) + max(len(name), 4096)
		a.block.Reset()
		a.block.Grow(size)
	}
	start := a.block.Len()
	a.block.WriteString(name)
	return a.block.String()[start:]
}
