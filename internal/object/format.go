package object

import (
	"encoding/binary"
	"math/bits"
)

// Format is an ELF class and byte order. Its methods are small enough to inline,
// which binary.ByteOrder's are not behind their interface.
type Format struct {
	Is64      bool
	BigEndian bool
}

// WordSize is the size of an address in bytes.
func (f Format) WordSize() int { return f.pick(4, 8) }

// SymbolSize is the size of a symbol table entry.
func (f Format) SymbolSize() int { return f.pick(16, 24) }

// RelocSize is the size of a REL or RELA entry.
func (f Format) RelocSize(rela bool) int {
	if rela {
		return 3 * f.WordSize()
	}
	return 2 * f.WordSize()
}

func (f Format) headerSize() int        { return f.pick(52, 64) }
func (f Format) sectionHeaderSize() int { return f.pick(40, 64) }
func (f Format) segmentHeaderSize() int { return f.pick(32, 56) }

func (f Format) pick(elf32, elf64 int) int {
	if f.Is64 {
		return elf64
	}
	return elf32
}

// Uint16 reads from the start of b.
func (f Format) Uint16(b []byte) uint16 {
	v := binary.LittleEndian.Uint16(b)
	if f.BigEndian {
		return bits.ReverseBytes16(v)
	}
	return v
}

// Uint32 reads from the start of b.
func (f Format) Uint32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if f.BigEndian {
		return bits.ReverseBytes32(v)
	}
	return v
}

// Uint64 reads from the start of b.
func (f Format) Uint64(b []byte) uint64 {
	v := binary.LittleEndian.Uint64(b)
	if f.BigEndian {
		return bits.ReverseBytes64(v)
	}
	return v
}

// Word reads an address from the start of b.
func (f Format) Word(b []byte) uint64 {
	if f.Is64 {
		return f.Uint64(b)
	}
	return uint64(f.Uint32(b))
}

// PutWord writes an address at the start of b.
func (f Format) PutWord(b []byte, v uint64) {
	_ = b[f.WordSize()-1]
	f.AppendWord(b[:0], v)
}

// AppendUint16 appends v to b.
func (f Format) AppendUint16(b []byte, v uint16) []byte {
	if f.BigEndian {
		v = bits.ReverseBytes16(v)
	}
	return binary.LittleEndian.AppendUint16(b, v)
}

// AppendUint32 appends v to b.
func (f Format) AppendUint32(b []byte, v uint32) []byte {
	if f.BigEndian {
		v = bits.ReverseBytes32(v)
	}
	return binary.LittleEndian.AppendUint32(b, v)
}

// AppendWord appends an address to b.
func (f Format) AppendWord(b []byte, v uint64) []byte {
	if !f.Is64 {
		return f.AppendUint32(b, uint32(v))
	}
	if f.BigEndian {
		v = bits.ReverseBytes64(v)
	}
	return binary.LittleEndian.AppendUint64(b, v)
}

// AlignUp rounds n up to a multiple of align, which is zero or a power of two.
func AlignUp(n, align uint64) uint64 {
	align = max(align, 1)
	return (n + align - 1) &^ (align - 1)
}

// span returns size bytes of data from offset, if they are all there.
func span(data []byte, offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil, false
	}
	return data[offset : offset+size : offset+size], true
}
