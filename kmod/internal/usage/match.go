package usage

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/btf"

	"tenon/kmod/internal/types"
)

// Where the code does not show a pointer's type, any struct that suits all its accesses may be it.
// If few do, each of them counts, unless a type of the module's own is the likelier. The limits
// are those that best tell apart the modules that change between Debian's builds.
const (
	mostGuesses = 100
	// mostTried spares the accesses that nearly every struct suits.
	mostTried = 600
	// A type that more structs than this embed, as list_head is, says little of its container.
	mostContainers = 200
	// So many accesses hardly suit a struct by chance.
	telling = 5
)

// A doubt is a value whose type is not known, or known only for a part of it.
type doubt struct {
	*value
	// member is the type that it is known to point at, or nil. Its accesses are measured from that.
	member   btf.Type
	measured []types.Access
	frames   []types.Frame
	// isCommon is set if too many frames suit it, and isAnchored if it points at a rare member.
	isCommon, isAnchored bool
}

// match notes the types that the values are used as.
func (f *finder) match(values []*value) {
	var doubts []doubt
	var private []*value // which suit no struct of the kernel's
	for _, v := range values {
		if len(v.accesses) == 0 || v.vouched {
			continue
		}
		d, isInDoubt := f.examine(v)
		switch {
		case !isInDoubt || d.isCommon:
		case d.frames == nil:
			private = append(private, v)
		default:
			doubts = append(doubts, d)
		}
	}
	if f.declared != nil { // then every frame is of a type that it was compiled with
		private = nil
	}
	near, inherited := f.nearTypes(), handedOn(private)
	for _, d := range doubts {
		frames := filter(d.frames, func(frame types.Frame) bool { return f.known[frame.Type] })
		switch {
		case frames != nil:
		case inherited[d.value] || f.isOwn(d):
		case d.isAnchored || len(d.accesses) >= telling || !mayBeAmong(d.value, private):
			frames = d.frames
		default:
			frames = filter(d.frames, func(frame types.Frame) bool { return near[frame.Type] })
		}
		for _, frame := range frames {
			f.use(frame, d.measured)
		}
	}
}

// examine notes the accesses within known types, and returns what may explain the rest.
func (f *finder) examine(v *value) (d doubt, isInDoubt bool) {
	var widest anchor
	outside := v.accesses
	for _, a := range v.anchors {
		size, frame := types.Size(a.typ), types.Frame{Type: a.typ}
		isInside := func(at types.Access) bool { return at.Offset >= a.offset && at.Offset < a.offset+size }
		inside := shifted(filter(v.accesses, isInside), -a.offset)
		suited := filter(inside, func(at types.Access) bool { return f.touched(frame, at) != nil })
		// A pointer may have had another type on another path.
		if !types.HasLayout(a.typ) || 2*len(suited) < len(inside) {
			continue
		}
		f.known[a.typ] = true
		if suited != nil {
			f.useWhole(a.typ)
		}
		outside = slices.DeleteFunc(slices.Clone(outside), isInside)
		if widest.typ == nil || size > types.Size(widest.typ) {
			widest = a
		}
	}
	if len(outside) == 0 {
		return doubt{}, false
	}
	d = doubt{value: v, member: widest.typ, measured: shifted(v.accesses, -widest.offset)}
	var tried []types.Frame
	for _, set := range f.sets {
		some, isCommon := candidates(set.Shapes(), widest.typ, d.measured, f.declared != nil)
		tried = append(tried, some...)
		d.isCommon = d.isCommon || isCommon
	}
	d.isAnchored = widest.typ != nil && len(tried) <= mostContainers
	for i := 0; i < len(tried) && !d.isCommon; i++ {
		if (f.declared == nil || f.declared[tried[i].Type]) && f.suits(tried[i], d.measured) {
			d.frames = append(d.frames, tried[i])
		}
		d.isCommon = len(d.frames) > mostGuesses && f.declared == nil
	}
	if widest.typ != nil { // what lies beyond it, as netdev_priv's data does, moves with its size
		f.useWhole(widest.typ)
	}
	return d, true
}

// candidates returns the frames that are worth trying, or reports that too many are. The value
// points at a member of some type, unless that is nil.
func candidates(shapes *types.Shapes, member btf.Type, accesses []types.Access, all bool) ([]types.Frame, bool) {
	if member != nil {
		return shapes.ByPart[member], false
	}
	if lowest := slices.MinFunc(accesses, byOffset); lowest.Offset < 0 { // as after container_of
		return shapes.Containing(lowest), false
	}
	rare := filter(accesses, func(a types.Access) bool { return all || len(shapes.ByAccess[a]) <= mostTried })
	// An access into an array, or across members, is in no list of the struct that it suits. Half
	// must be, or any struct with a large array would do.
	needed := max((len(accesses)+1)/2-(len(accesses)-len(rare)), 1)
	var frames []types.Frame
	exact := map[btf.Type]int{}
	for _, a := range rare {
		for _, t := range shapes.ByAccess[a] {
			exact[t]++
			if exact[t] == needed {
				frames = append(frames, types.Frame{Type: t})
			}
		}
	}
	return frames, rare == nil
}

func (f *finder) touched(frame types.Frame, a types.Access) []types.Member {
	a.Offset += frame.From.Offset / 8
	return f.sets[0].Shapes().Touched(frame.Type, a)
}

func (f *finder) suits(frame types.Frame, accesses []types.Access) bool {
	return !slices.ContainsFunc(accesses, func(a types.Access) bool { return f.touched(frame, a) == nil })
}

// isOwn reports whether a type in the module's BTF suits a value. That BTF also has copies of
// other modules' types, which do not count.
func (f *finder) isOwn(d doubt) bool {
	if f.own == nil {
		return false
	}
	frames, _ := candidates(f.own.Shapes(), d.member, d.measured, true)
	return slices.ContainsFunc(frames, func(frame types.Frame) bool {
		isShared := func(set *types.Set) bool { return set.Own()[types.Name(frame.Type)] != nil }
		return f.suits(frame, d.measured) && !slices.ContainsFunc(f.sets, isShared)
	})
}

// nearTypes returns the known types, and those that they point to in a step or two.
func (f *finder) nearTypes() map[btf.Type]bool {
	near := map[btf.Type]bool{}
	var visit func(t btf.Type, steps int)
	visit = func(t btf.Type, steps int) {
		near[t] = true
		if steps > 0 {
			for _, next := range f.sets[0].Shapes().Pointees(t) {
				visit(next, steps-1)
			}
		}
	}
	for t := range f.known {
		visit(t, 2)
	}
	return near
}

// mayBeAmong reports whether a value could point to the same struct as one of some others.
func mayBeAmong(v *value, others []*value) bool {
	reach := func(v *value) int64 { return slices.MaxFunc(v.accesses, byOffset).Offset }
	return len(others) > 2 || slices.ContainsFunc(others, func(other *value) bool { return reach(other) >= reach(v) })
}

// handedOn returns the values that some others are handed on to, directly or not.
func handedOn(from []*value) map[*value]bool {
	reached := map[*value]bool{}
	for pending := slices.Clone(from); len(pending) > 0; pending = pending[1:] {
		for _, c := range pending[0].copies {
			if c.offset == 0 && !reached[c.to] {
				reached[c.to] = true
				pending = append(pending, c.to)
			}
		}
	}
	return reached
}

func shifted(accesses []types.Access, by int64) []types.Access {
	moved := slices.Clone(accesses)
	for i := range moved {
		moved[i].Offset += by
	}
	return moved
}

func byOffset(a, b types.Access) int { return cmp.Compare(a.Offset, b.Offset) }

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
