package relink

import (
	"encoding/binary"
	"slices"
)

// The kernel sets parameters before the guard runs, lets sysfs show and store them
// meanwhile, and frees them after a refusal. The offsets here are those of any 64-bit kernel.

// These types read and write their variable, and take nothing in it for a pointer.
var scalarTypes = []string{
	"param_ops_byte", "param_ops_short", "param_ops_ushort", "param_ops_int", "param_ops_uint",
	"param_ops_long", "param_ops_ulong", "param_ops_ullong", "param_ops_hexint",
	"param_ops_bool", "param_ops_bool_enable_only", "param_ops_invbool", "param_ops_bint",
}

const charpType = "param_ops_charp"

// enterParameter goes beyond one field of a struct kernel_param.
func (w *walk) enterParameter(r reference) {
	const size, nameAt, typeAt, argumentAt = 40, 0, 16, 32
	switch field := r.Offset % size; {
	case len(r.In.Data)%size != 0:
		w.follow(r)
	case field == nameAt:
	case field == argumentAt:
		w.enterArgument(r, w.importAt(spot{r.In, r.Offset - argumentAt + typeAt}))
	default:
		w.follow(r)
	}
}

func (w *walk) enterArgument(r reference, kind string) {
	const bufferAt = 8 // in struct kparam_string
	switch {
	case slices.Contains(scalarTypes, kind):
	case kind == charpType:
		w.touchFields(w.target(r), 0)
	case kind == "param_ops_string":
		w.touchFields(w.target(r), bufferAt)
	case kind == "param_array_ops":
		w.enterArray(r)
	default:
		w.follow(r)
	}
}

// enterArray goes through a struct kparam_array.
func (w *walk) enterArray(r reference) {
	const headerSize, countAt, typeAt, elementsAt = 8, 8, 16, 24
	const longest = 1024 // bounds the work for each parameter; a longer array is followed whole
	array := w.target(r)
	w.touchFields(array, countAt, typeAt, elementsAt)
	kind := w.importAt(array.plus(typeAt))
	if slices.Contains(scalarTypes, kind) {
		return
	}
	header := array.bytes(headerSize)
	elements, found := w.referenceAt(array.plus(elementsAt))
	if kind != charpType || header == nil || !found || binary.LittleEndian.Uint32(header) > longest {
		w.follow(r)
		return
	}
	length := uint64(binary.LittleEndian.Uint32(header))
	stride := uint64(binary.LittleEndian.Uint32(header[4:]))
	for i := range length {
		w.touchFields(w.target(elements), i*stride)
	}
}

// importAt names the import that a field points to, or is empty if it points to none.
func (w *walk) importAt(field spot) string {
	r, found := w.referenceAt(field)
	if !found || r.Addend != 0 || w.Home(r.Symbol) != nil {
		return ""
	}
	return w.Symbols[r.Symbol].Name
}
