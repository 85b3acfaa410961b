package object

import "bytes"

// Frames is an .eh_frame table in the memory of a module that has been relocated.
//
// https://refspecs.linuxfoundation.org/LSB_5.0.0/LSB-Core-generic/LSB-Core-generic/ehframechpt.html
type Frames struct {
	Format
	// Data starts with the table, which is at Addr, and may go on past its end.
	Data []byte
	Addr uint64
}

// Parts of a pointer's encoding.
const (
	encodingSigned   = 0x08
	encodingRelative = 0x10
	encodingIndirect = 0x80
)

// Describes reports whether the table is sound as far as an unwinder reads it to find a
// function, and has functions, all within size bytes from base. An unwinder checks none
// of that, and reads every module's table in search of any one's function.
func (t Frames) Describes(base, size uint64) bool {
	found := false
	sound := t.each(func(start, length, _ uint64) bool {
		start -= base
		if !t.Is64 {
			start = uint64(uint32(start))
		}
		found = found || length > 0
		return start <= size && length <= size-start
	})
	return sound && found
}

// each visits every function with the offset of its record, and reports whether it got to the end.
func (t Frames) each(visit func(start, length, record uint64) bool) bool {
	parsed, encoding := ^uint64(0), byte(0)
	for at := uint64(0); ; {
		record, ok := t.recordAt(at)
		if !ok || len(record) == 0 {
			return ok
		}
		if back := uint64(t.Uint32(record)); back != 0 { // the distance to its CIE
			if cie := at + 4 - back; cie != parsed {
				parsed = cie
				encoding, ok = t.addressEncoding(cie)
			}
			width := t.widthOf(encoding)
			if !ok || len(record) < 4+2*width {
				return false
			}
			// The start of a function that the link has dropped is 0.
			if start, length := t.value(record[4:], encoding), t.value(record[4+width:], encoding); start != 0 {
				if encoding&encodingRelative != 0 {
					start += t.Addr + at + 8
				}
				if !visit(start, length, at) {
					return false
				}
			}
		}
		at += 4 + uint64(len(record))
	}
}

// recordAt returns what follows a record's length. The last record is empty.
func (t Frames) recordAt(at uint64) ([]byte, bool) {
	length, ok := span(t.Data, at, 4)
	if !ok {
		return nil, false
	}
	record, ok := span(t.Data, at+4, uint64(t.Uint32(length)))
	return record, ok && (len(record) == 0 || len(record) > 4)
}

// addressEncoding returns how the functions that share a CIE give their addresses.
func (t Frames) addressEncoding(at uint64) (encoding byte, ok bool) {
	cie, ok := t.recordAt(at)
	if !ok || len(cie) == 0 || t.Uint32(cie) != 0 || cie[4] != 1 && cie[4] != 3 {
		return 0, false
	}
	augmentation, rest, ok := bytes.Cut(cie[5:], []byte{0})
	if len(augmentation) == 0 || augmentation[0] != 'z' {
		return 0, ok
	}
	// Two alignments, the return register and a length: LEB128, but for version 1's register.
	for field := 0; field < 4 && len(rest) > 0; rest = rest[1:] {
		if rest[0] < 0x80 || field == 2 && cie[4] == 1 {
			field++
		}
	}
	for _, letter := range augmentation[1:] {
		if letter != 'R' && letter != 'P' && letter != 'L' && letter != 'B' {
			break
		}
		if len(rest) == 0 {
			return 0, false
		}
		switch encoding, rest = rest[0], rest[1:]; letter {
		case 'R':
			return encoding, t.widthOf(encoding) > 0
		case 'P':
			width := t.widthOf(encoding &^ encodingIndirect)
			if width == 0 || width > len(rest) {
				return 0, false
			}
			rest = rest[width:]
		}
	}
	return 0, ok
}

// widthOf returns the size of a value, or 0 for an encoding that no compiler uses there.
func (t Frames) widthOf(encoding byte) int {
	switch encoding &^ encodingRelative {
	case 0:
		return t.WordSize()
	case 3, 3 | encodingSigned:
		return 4
	case 4, 4 | encodingSigned:
		return 8
	}
	return 0
}

func (t Frames) value(b []byte, encoding byte) uint64 {
	switch {
	case t.widthOf(encoding) == 8:
		return t.Uint64(b)
	case encoding&encodingSigned != 0:
		return uint64(int32(t.Uint32(b)))
	}
	return uint64(t.Uint32(b))
}
