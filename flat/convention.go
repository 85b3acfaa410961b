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
}

var (
	systemV    = convention{cabi.SystemV, "sysv"}
	androidX86 = convention{cabi.AndroidX86, "sysv"}
	win64      = convention{cabi.Win64, "win64"}
	aapcs64    = convention{cabi.AAPCS64, "aarch64"}
	appleARM64 = convention{cabi.AppleARM64, "aarch64"}
)

// inFrame returns where a piece is in a frame, as runtime/frame.h lays it out.
func inFrame(p cabi.Piece) uint64 {
	return [...]uint64{
		cabi.Integer: 8 * p.At, cabi.ResultAddress: 64, cabi.Vector: 80 + 16*p.At, cabi.Stack: 224 + p.At,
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
		if start, end := max(from.Offset, to.Offset), min(from.Offset+from.Size, to.Offset+to.Size); start < end {
			source, target := inFrame(from)+start-from.Offset, inFrame(to)+start-to.Offset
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
		if !t.Aggregate && t.Size < 4 && pieces[0].Size == 8 {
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
