package arch

// layout is the way in which a value's bits are scattered over an instruction.
type layout []struct{ from, to, width uint8 }

func (l layout) scatter(instruction uint32, v uint64) uint32 {
	for _, run := range l {
		mask := uint32(1)<<run.width - 1
		instruction = instruction&^(mask<<run.to) | uint32(v>>run.from)&mask<<run.to
	}
	return instruction
}

func (l layout) gather(instruction uint32) (v uint64) {
	for _, run := range l {
		v |= uint64(instruction>>run.to&(1<<run.width-1)) << run.from
	}
	return v
}

func (l layout) put(p []byte, v uint64) { le.PutUint32(p, l.scatter(le.Uint32(p), v)) }
func (l layout) get(p []byte) uint64    { return l.gather(le.Uint32(p)) }

// putShort and getShort are for 16-bit instructions.
func (l layout) putShort(p []byte, v uint64) {
	le.PutUint16(p, uint16(l.scatter(uint32(le.Uint16(p)), v)))
}

func (l layout) getShort(p []byte) uint64 { return l.gather(uint32(le.Uint16(p))) }

func (l layout) signedField(width uint) Field {
	return Field{Put: l.put, Addend: func(p []byte) int64 { return extend(l.get(p), width) }}
}

// extend copies the sign of a value of some width to the bits above.
func extend(v uint64, width uint) int64 { return int64(v<<(64-width)) >> (64 - width) }

func getBits(place []byte, low, width uint) uint64 {
	return uint64(le.Uint32(place)) >> low & (1<<width - 1)
}
