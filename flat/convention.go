package flat

// Putting two parameters ahead of the others pushes some out of their registers
// and along the stack. This file works out where each is before and after.

import (
	"tenon/internal/cabi"
	"tenon/internal/object"
)

type convention struct {
	*cabi.Convention
	runtime string // names the archives in runtime/
	frame
	onBoard bool
}

// frame is where the start code stores the arguments, as runtime/frame.h lays it out.
type frame struct {
	word, integers, stack uint64
	// vectors is 0 where no argument moves to or from one, so that they are only kept.
	vectors uint64
}

var wideFrame = frame{word: 8, vectors: 80, stack: 224}

var (
	systemV    = convention{cabi.SystemV, "sysv", wideFrame, false}
	androidX86 = convention{cabi.AndroidX86, "sysv", wideFrame, false}
	win64      = convention{cabi.Win64, "win64", wideFrame, false}
	aapcs64    = convention{cabi.AAPCS64, "aarch64", wideFrame, false}
	appleARM64 = convention{cabi.AppleARM64, "aarch64", wideFrame, false}
)

func (f frame) inFrame(p cabi.Piece) uint64 {
	return [...]uint64{
		cabi.Integer: f.integers + f.word*p.At, cabi.ResultAddress: 64,
		cabi.Vector: f.vectors + 16*p.At, cabi.Stack: f.stack + p.At,
	}[p.Class]
}

// move is a row of the start code's table: see runtime/prepare.c.
type move struct{ From, To, Size, Widen uint16 }

const (
	widenUnsigned = 1
	widenSigned   = 2
)

// shift returns the moves that drop a resolver and a cookie from the front of a
// call, and the size of the stack arguments that are left.
func (c *convention) shift(result cabi.Type, parameters []cabi.Type) (moves []move, stackSize uint64) {
	host, entry := cabi.Call{Convention: c.Convention}, cabi.Call{Convention: c.Convention}
	add := func(from, to cabi.Piece) {
		if from.Class == cabi.Vector && c.vectors == 0 {
			return
		}
		if start, end := max(from.Offset, to.Offset), min(from.Offset+from.Size, to.Offset+to.Size); start < end {
			source, target := c.inFrame(from)+start-from.Offset, c.inFrame(to)+start-to.Offset
			moves = append(moves, move{From: uint16(source), To: uint16(target), Size: uint16(end - start)})
		}
	}
	if from, ok := host.PassResult(result); ok {
		to, _ := entry.PassResult(result)
		add(from, to)
	}
	host.PassPointer()
	host.PassPointer()
	for _, t := range parameters {
		pieces := entry.Pass(nil, t)
		for _, from := range host.Pass(nil, t) {
			for _, to := range pieces {
				add(from, to)
			}
		}
		// Clang expects a narrow integer to fill its register, which on the stack it need not have.
		if !t.Aggregate && t.Size < 4 && pieces[0].Size == 8 && !c.onBoard {
			last := &moves[len(moves)-1]
			last.Size, last.Widen = uint16(t.Size), widenUnsigned
			if t.Signed {
				last.Widen = widenSigned
			}
		}
	}
	const shadowSpace = 32 // which a Win64 function may use whatever it takes
	return moves, object.AlignUp(max(entry.StackSize, shadowSpace), 16)
}
