package usage

import (
	"maps"
	"slices"

	"github.com/cilium/ebpf/btf"

	"tenon/kmod/internal/types"
)

// A value is a pointer in the module's code: a parameter, a result, or something loaded.
type value struct {
	accesses []types.Access
	anchors  []anchor
	// holds has the pointers that are loaded from it or stored in it, by offset.
	holds   map[int64][]place
	offsets []int64 // the keys of holds, sorted
	// copies are the values that it is handed on to.
	copies []handover
	// section is set for a section of the module's own, and functions has those in it.
	section   bool
	functions map[int64]*function
	// vouched is set for a variable whose CRC covers its type.
	vouched bool
}

// A place is an address, as a distance from a value.
type place struct {
	*value
	offset int64
}

// An anchor says that a type lies at a distance from a value.
type anchor struct {
	offset int64
	typ    btf.Type
}

// A handover says that an offset from one value is the start of another.
type handover struct {
	offset int64
	to     *value
}

type function struct {
	parameters [maxParameters]*value
	result     *value
}

// maxParameters is how many are passed in registers.
const maxParameters = 6

// A flow is the module's values, and what is known of their types.
type flow struct {
	values  []*value
	pending []fact
	shapes  *types.Shapes
	word    int64
}

type fact struct {
	*value
	anchor
}

func (f *flow) newValue() *value {
	v := new(value)
	f.values = append(f.values, v)
	return v
}

func (f *flow) functionAt(p place) *function {
	if p.functions[p.offset] == nil {
		fn := &function{result: f.newValue()}
		for i := range fn.parameters {
			fn.parameters[i] = f.newValue()
		}
		p.functions[p.offset] = fn
	}
	return p.functions[p.offset]
}

func (p place) access(size int64) {
	const most = 1024
	a := types.Access{Offset: p.offset, Size: size}
	if !p.section && len(p.accesses) < most && !slices.Contains(p.accesses, a) {
		p.accesses = append(p.accesses, a)
	}
}

// load returns the one value that stands for all that is read from a place.
func (f *flow) load(p place) place {
	if p.holds == nil {
		p.holds = map[int64][]place{}
	}
	if p.holds[p.offset] == nil {
		p.holds[p.offset] = []place{{f.newValue(), 0}}
	}
	return p.holds[p.offset][0]
}

func (f *flow) store(p, stored place) {
	const most = 16
	loaded := f.load(p)
	if len(p.holds[p.offset]) < most && stored.value != loaded.value {
		p.holds[p.offset] = append(p.holds[p.offset], stored)
		stored.handTo(loaded.value)
	}
}

func (p place) handTo(to *value) {
	if p.value != nil && !p.section && p.value != to {
		p.copies = append(p.copies, handover{p.offset, to})
	}
}

// learn notes that a place holds a type. A nil place or type says nothing.
func (f *flow) learn(p place, t btf.Type) {
	const mostAnchors, mostInSection = 16, 1 << 14
	if p.value == nil || t == nil {
		return
	}
	if _, isFunction := t.(*btf.FuncProto); !isFunction && !types.HasLayout(t) && types.Pointee(t) == nil {
		return
	}
	a := anchor{p.offset, t}
	hasRoom := len(p.anchors) < mostAnchors || p.section && len(p.anchors) < mostInSection
	if hasRoom && !slices.Contains(p.anchors, a) {
		p.anchors = append(p.anchors, a)
		f.pending = append(f.pending, fact{p.value, a})
	}
}

// learnCall gives the arguments and the result of a call the types of a prototype.
func (f *flow) learnCall(prototype *btf.FuncProto, arguments []place, result place) {
	f.learn(result, types.Pointee(prototype.Return))
	for i, p := range prototype.Params[:min(len(prototype.Params), len(arguments))] {
		if types.Size(p.Type) > f.word { // it takes more than one register
			break
		}
		f.learn(arguments[i], types.Pointee(p.Type))
	}
}

// spread follows each known type to the values that it says something of.
func (f *flow) spread() {
	for len(f.pending) > 0 {
		next := f.pending[0]
		f.pending = f.pending[1:]
		for _, c := range next.copies {
			f.learn(place{c.to, next.offset - c.offset}, next.typ)
		}
		if prototype, ok := next.typ.(*btf.FuncProto); ok {
			f.learnCallback(next.functions[next.offset], prototype)
		} else {
			f.learnHeld(next)
		}
	}
}

func (f *flow) learnCallback(fn *function, prototype *btf.FuncProto) {
	if fn == nil {
		return
	}
	var parameters []place
	for _, p := range fn.parameters {
		parameters = append(parameters, place{p, 0})
	}
	f.learnCall(prototype, parameters, place{})
}

func (f *flow) learnHeld(known fact) {
	if known.offsets == nil {
		known.offsets = slices.Sorted(maps.Keys(known.holds))
	}
	first, _ := slices.BinarySearch(known.offsets, known.offset)
	for _, at := range known.offsets[first:] {
		if at-known.offset >= types.Size(known.typ) {
			break
		}
		pointee := f.shapes.PointerAt(known.typ, at-known.offset, f.word)
		for _, held := range known.holds[at] {
			f.learn(held, pointee)
		}
	}
}
