package plainxz

import "encoding/binary"

// maxChunk is the most that a chunk unpacks to. Copies may write up to slack bytes past their end.
const maxChunk, slack = 2 << 20, 16

// A decoder unpacks one block, which is a row of LZMA2 chunks.
type decoder struct {
	model
	packed []byte // the chunks that are left
	left   uint64 // bytes that they must give
	window int

	// history has what matches may copy from, and room for the next chunk.
	history               []byte
	needsReset, needsMode bool
	chunk                 [1 << 16]byte
}

func (d *decoder) start(b *Block) {
	d.packed, d.left, d.window, d.needsReset = b.packed, b.size, int(b.window), true
	if size := int(min(b.size, 2*b.window+2*maxChunk)) + slack; cap(d.history) < size {
		d.history = make([]byte, 0, size)
	}
}

// nextChunk returns nothing after the last.
func (d *decoder) nextChunk() ([]byte, error) {
	const storedWithReset, stored, compressed, withNewState, withMode, withReset = 1, 2, 0x80, 0xa0, 0xc0, 0xe0
	if string(d.packed) == "\x00" && d.left == 0 {
		return nil, nil
	}
	var head [6]byte
	copy(head[:], d.packed)
	kind, size := head[0], int(binary.BigEndian.Uint16(head[1:]))+1
	headSize, packedSize := 3, size
	if kind == storedWithReset || kind >= withReset {
		d.history, d.needsReset, d.needsMode = d.history[:0], false, true
	}
	if kind >= compressed {
		size += int(kind&0x1f) << 16
		headSize, packedSize = 5, int(binary.BigEndian.Uint16(head[3:]))+1
	}
	if kind >= withMode {
		headSize, d.needsMode = 6, !d.setMode(head[5])
	}
	valid := kind == storedWithReset || kind == stored || kind >= compressed && !d.needsMode
	if !valid || d.needsReset || headSize+packedSize > len(d.packed) || uint64(size) > d.left {
		return nil, errDamaged
	}
	packed := d.packed[headSize:][:packedSize]
	d.packed, d.left = d.packed[headSize+packedSize:], d.left-uint64(size)
	if len(d.history)+size+slack > cap(d.history) {
		// The low bits of a position choose among the probabilities, so they must stay.
		d.history = append(d.history[:0], d.history[(len(d.history)-d.window)&^15:]...)
	}
	start := len(d.history)
	if kind < compressed {
		d.history = append(d.history, packed...)
		return d.history[start:], nil
	}
	if kind >= withNewState {
		d.reset()
	}
	d.history = d.history[:start+size]
	if !d.decode(copy(d.chunk[:], packed), start) {
		return nil, errDamaged
	}
	return d.history[start:], nil
}
