package plainxz

import (
	"encoding/binary"
	"math/bits"
)

// LZMA codes literals and matches bit by bit, each bit with a probability that adapts. The bits of a
// number form a tree of probabilities. Those bits are close to random, so they are decoded without branches.

// Where each kind of probability starts.
const (
	isMatch      = 0 // by state and position
	isLongRepeat = isMatch + 12*16
	isRepeat     = isLongRepeat + 12*16 // by state, as are the next three
	isOlder      = isRepeat + 12
	isOldest     = isOlder + 12
	isLast       = isOldest + 12
	slots        = isLast + 12
	nearBits     = slots + 4*64
	alignedBits  = nearBits + 128
	matchLengths = alignedBits + 16
	repeatLength = matchLengths + lengthsSize
	literals     = repeatLength + lengthsSize

	lengthsSize = 2 + 2*16*8 + 256
	mask        = 1<<14 - 1 // spares an index its check
)

type model struct {
	probabilities [mask + 0x400]uint16
	// The literal before, and the position, choose among the probabilities.
	literalBits, literalPositions, positions uint
	state                                    uint // sums up the last few symbols; below 7 after a literal
	distances                                [4]uint
}

func (m *model) setMode(mode byte) bool {
	lc, lp, pb := uint(mode%9), uint(mode/9%5), uint(mode/45)
	m.literalBits, m.literalPositions, m.positions = lc, 1<<lp-1, 1<<pb-1
	return lc+lp <= 4 && pb <= 4
}

func (m *model) reset() {
	m.state, m.distances = 0, [4]uint{}
	for i := range literals + 0x300<<m.literalBits*(m.literalPositions+1) {
		m.probabilities[i] = 1 << 10
	}
}

// A coder is the range decoder. It is passed by value, to stay in registers.
type coder struct {
	width, code uint32
	at          uint
}

func (c coder) refill(d *decoder) coder {
	if c.width < 1<<24 {
		return coder{c.width << 8, c.code<<8 | uint32(d.chunk[uint16(c.at)]), c.at + 1}
	}
	return c
}

// bit is for a bit that the caller branches on.
func (c coder) bit(p *uint16) (coder, bool) {
	bound := c.width >> 11 * uint32(*p)
	if c.code < bound {
		*p += (1<<11 - *p) >> 5
		return coder{bound, c.code, c.at}, false
	}
	*p -= *p >> 5
	return coder{c.width - bound, c.code - bound, c.at}, true
}

// split is bit without a branch. It returns all ones for a zero.
func (c coder) split(p uint32) (_ coder, zero uint32) {
	bound := c.width >> 11 * p
	zero = uint32((uint64(c.code) - uint64(bound)) >> 32)
	rest := c.width - bound
	return coder{rest ^ (rest^bound)&zero, c.code - bound&^zero, c.at}, zero
}

func adapted(p, zero uint32) uint16 { return uint16(p - uint32(int32(p-zero&(1<<11-31))>>5)) }

// tree returns a number below size, the highest bit first.
func (d *decoder) tree(c coder, base, size uint) (coder, uint) {
	nodes := (*[0x200]uint16)(d.probabilities[base&mask:])
	node, p := uint32(1), uint32(nodes[1])
	for node < uint32(size) {
		// Both children are loaded before the bit is known.
		at := uint(uint8(node))
		left, right := uint32(nodes[2*at]), uint32(nodes[2*at+1])
		var zero uint32
		c, zero = c.refill(d).split(p)
		nodes[at] = adapted(p, zero)
		node, p = 2*node+1+zero, right^(left^right)&zero
	}
	return c, uint(node) - size
}

// reversed returns a number of some bits, the lowest first.
func (d *decoder) reversed(c coder, base, count uint) (coder, uint) {
	c, n := d.tree(c, base, 1<<(count&7))
	return c, uint(bits.Reverse8(uint8(n))) >> ((8 - count) & 7)
}

// matchedLiteral follows other probabilities for as long as the bits are those of a likely byte.
func (d *decoder) matchedLiteral(c coder, base uint, likely uint32) (coder, uint) {
	nodes := (*[0x400]uint16)(d.probabilities[base&mask:])
	node, matching := uint32(1), uint32(0x100)
	bit := likely << 1 & matching
	at := (matching + bit + node) & 0x3ff
	for p := uint32(nodes[at]); node < 0x100; {
		likely <<= 1
		// As in a tree, what either bit leads to is loaded before that is known.
		afterOne, afterZero := bit, matching^bit
		one := (afterOne + likely<<1&afterOne + 2*node + 1) & 0x3ff
		other := (afterZero + likely<<1&afterZero + 2*node) & 0x3ff
		left, right := uint32(nodes[other]), uint32(nodes[one])
		var zero uint32
		c, zero = c.refill(d).split(p)
		nodes[at&0x3ff] = adapted(p, zero)
		node, p, at = 2*node+1+zero, right^(left^right)&zero, one^(one^other)&zero
		matching &= bit ^ zero
		bit = likely << 1 & matching
	}
	return c, uint(node)
}

// distance returns that of a new match, less one.
func (d *decoder) distance(c coder, length uint) (coder, uint) {
	c, slot := d.tree(c, slots+64*min(length, 3), 64)
	if slot < 4 {
		return c, slot
	}
	count, high := slot/2-1, 2|slot&1
	if slot < 14 {
		high <<= count & 31
		c, low := d.reversed(c, nearBits+high-slot, count)
		return c, high + low
	}
	for range count - 4 {
		c = c.refill(d)
		c.width >>= 1
		c.code -= c.width
		zero := uint32(int32(c.code) >> 31)
		c.code += c.width & zero
		high = 2*high + uint(zero+1)
	}
	c, low := d.reversed(c, alignedBits, 4)
	return c, high<<4 + low
}

// decode fills the history from a position on, and reports whether that took exactly the chunk's size.
func (d *decoder) decode(size, start int) bool {
	c := coder{^uint32(0), binary.BigEndian.Uint32(d.chunk[1:]), 5}
	out, state := d.history, d.state
	for at := uint(start); at < uint(len(out)); {
		position := at & d.positions
		var set bool
		if c, set = c.refill(d).bit(&d.probabilities[(isMatch+16*state+position)&mask]); !set {
			var previous, literal uint
			if at > 0 {
				previous = uint(out[at-1])
			}
			base := literals + 0x300*((at&d.literalPositions<<8+previous)<<(d.literalBits&7)>>8)
			if state < 7 {
				c, literal = d.tree(c, base, 0x100)
			} else {
				c, literal = d.matchedLiteral(c, base, uint32(out[at-d.distances[0]-1]))
			}
			out[at] = byte(literal)
			at++
			state = uint("\x00\x00\x00\x00\x01\x02\x03\x04\x05\x06\x04\x05\x00\x00\x00\x00"[state&15])
			continue
		}
		var isNew, isShort bool
		if c, set = c.refill(d).bit(&d.probabilities[(isRepeat+state)&mask]); !set {
			isNew = true
		} else if c, set = c.refill(d).bit(&d.probabilities[(isOlder+state)&mask]); set {
			c = d.recall(c, state)
		} else {
			c, set = c.refill(d).bit(&d.probabilities[(isLongRepeat+16*state+position)&mask])
			isShort = !set
		}
		length, afterMatch := uint(1), state >= 7
		switch {
		case isShort:
			state = 9
		case isNew:
			var distance uint
			c, length = d.length(c, matchLengths, position)
			c, distance = d.distance(c, length-2)
			d.distances[3], d.distances[2], d.distances[1] = d.distances[2], d.distances[1], d.distances[0]
			d.distances[0], state = distance, 7
		default:
			c, length = d.length(c, repeatLength, position)
			state = 8
		}
		if afterMatch {
			state = min(state+3, 11)
		}
		if d.distances[0] >= min(at, uint(d.window)) || length > uint(len(out))-at {
			return false
		}
		repeat(out[:cap(out)], at, d.distances[0]+1, length)
		at += length
	}
	d.state, c = state, c.refill(d)
	return c.at == uint(size) && c.code == 0
}

// recall brings one of the three older distances to the front.
func (d *decoder) recall(c coder, state uint) coder {
	c, oldest := c.refill(d).bit(&d.probabilities[(isOldest+state)&mask])
	distance := d.distances[1]
	if oldest {
		var last bool
		distance = d.distances[2]
		if c, last = c.refill(d).bit(&d.probabilities[(isLast+state)&mask]); last {
			distance, d.distances[3] = d.distances[3], d.distances[2]
		}
		d.distances[2] = d.distances[1]
	}
	d.distances[0], d.distances[1] = distance, d.distances[0]
	return c
}

func (d *decoder) length(c coder, base, position uint) (coder, uint) {
	least, tree, size := uint(2), base+2+8*position, uint(8)
	c, longer := c.refill(d).bit(&d.probabilities[base&mask])
	if longer {
		least, tree = 10, tree+16*8
		if c, longer = c.refill(d).bit(&d.probabilities[(base+1)&mask]); longer {
			least, tree, size = 18, base+2+2*16*8, 256
		}
	}
	c, n := d.tree(c, tree, size)
	return c, least + n
}

// repeat copies earlier bytes, which may overlap their copies.
func repeat(out []byte, at, distance, length uint) {
	from, end := at-distance, at+length
	if distance >= slack {
		for ; at < end; at, from = at+slack, from+slack {
			*(*[slack]byte)(out[at:]) = [slack]byte(out[from:])
		}
		return
	}
	for at < end {
		at += uint(copy(out[at:end], out[from:at]))
	}
}
