package tenon

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
)

// Memory is another machine's memory, for [WithMemory]. The first file that is loaded
// decides which machine that is.
type Memory struct {
	// Base is the address of the first byte that modules may use. A few instructions
	// of start code go there, unless the first module asks for that address itself.
	Base uint64
	// RAM, if set, is the memory from Base on. Modules are then linked in place, as an
	// emulator wants. Otherwise [Loader.Image] is the only way to get their bytes.
	RAM []byte
	// PageSize is the alignment of each module's code, constants and variables. The
	// default is the machine's page size. Without memory protection, 16 saves room.
	PageSize uint64
	// Call, if set, runs a function on the machine. The loader then calls constructors,
	// start functions and destructors as it would in this process. It needs RAM.
	Call func(addr uint64, args ...uint64) (result uint64, err error)
}

// MaxMemorySize is the most that the modules in a [Memory] may span.
const MaxMemorySize = 1 << 30

const codeAlign = 16

type memoryTarget struct {
	Memory
	scope   *scope
	arch    *arch.Arch
	regions []*memoryRegion // by address
	holes   bool            // there may be room between them
	boot    *memoryRegion
}

func newMemoryTarget(m Memory, s *scope) (*memoryTarget, error) {
	switch {
	case m.Base%codeAlign != 0:
		return nil, fmt.Errorf("the base address %#x is not a multiple of %d", m.Base, codeAlign)
	case m.PageSize&(m.PageSize-1) != 0 || m.PageSize != 0 && m.PageSize < codeAlign || m.PageSize > link.MaxAlign:
		return nil, fmt.Errorf("the page size %d is not a power of two from %d to %d", m.PageSize, codeAlign, link.MaxAlign)
	case m.Call != nil && m.RAM == nil:
		return nil, errors.New("a Memory with Call needs RAM")
	}
	return &memoryTarget{Memory: m, scope: s}, nil
}

func (t *memoryTarget) machine() *arch.Arch { return t.arch }
func (t *memoryTarget) pageSize() uint64    { return t.PageSize }

func (t *memoryTarget) reserve(machine *arch.Arch, extent link.Extent, at uint64, _ int) (region, error) {
	t.arch = machine
	var r *memoryRegion
	var err error
	// The start code goes at the base, unless a module insists on being there.
	if at != 0 {
		r, err = t.allocate(extent, at)
	}
	if err == nil && t.boot == nil {
		err = t.addStartCode()
	}
	if err == nil && at == 0 {
		r, err = t.allocate(extent, 0)
	}
	if err != nil {
		t.free(r)
		return nil, err
	}
	return r, nil
}

func (t *memoryTarget) allocate(extent link.Extent, at uint64) (*memoryRegion, error) {
	room := link.Window{Low: t.Base, High: t.Base + min(MaxMemorySize, math.MaxUint64-t.Base)}
	if t.RAM != nil {
		room.High = min(room.High, t.Base+uint64(len(t.RAM)))
	}
	if !t.arch.Is64 {
		room.High = min(room.High, 1<<32)
	}
	addr, index := object.AlignUp(cmp.Or(at, t.Base), extent.Align), 0
	if at == 0 && !t.holes {
		index = max(len(t.regions)-1, 0)
		if len(t.regions) > 0 {
			addr = t.regions[index].addr
		}
	}
	for ; index < len(t.regions) && addr+extent.Size > t.regions[index].addr; index++ {
		if end := t.regions[index].end(); end > addr && at != 0 {
			return nil, fmt.Errorf("cannot have %d bytes at %#x: another module is there", extent.Size, at)
		} else if end > addr {
			addr = object.AlignUp(end, extent.Align)
		}
	}
	if !room.Holds(addr, extent.Size) {
		return nil, fmt.Errorf("%d bytes at %#x do not fit in the memory from %#x to %#x", extent.Size, addr, room.Low, room.High)
	}
	r := &memoryRegion{target: t, addr: addr, extent: extent}
	if t.RAM != nil {
		r.bytes = t.RAM[addr-t.Base:][:extent.Size]
		clear(r.bytes)
	} else {
		r.bytes = make([]byte, extent.Size)
	}
	t.regions, t.holes = slices.Insert(t.regions, index, r), t.holes || at != 0
	return r, nil
}

// free takes a region, or nil. With the last module goes the choice of machine.
func (t *memoryTarget) free(r *memoryRegion) {
	if i := slices.Index(t.regions, r); i >= 0 {
		t.regions, t.holes = slices.Delete(t.regions, i, i+1), t.holes || i < len(t.regions)-1
	}
	if len(t.regions) == 0 || len(t.regions) == 1 && t.regions[0] == t.boot {
		*t = memoryTarget{Memory: t.Memory, scope: t.scope}
	}
}

func (t *memoryTarget) start(m *Module) (int32, error) {
	if t.Call == nil {
		return 0, nil
	}
	// The arguments stay for as long as the module does.
	r, err := t.allocate(link.Extent{Size: uint64(len(t.appendArgv(nil, 0, m.args))), Align: codeAlign}, 0)
	if err != nil {
		return 0, err
	}
	m.region.(*memoryRegion).arguments = r
	t.appendArgv(r.bytes[:0], r.addr, m.args)
	status, err := t.Call(m.start, uint64(len(m.args)), r.addr)
	return int32(status), err
}

// appendArgv appends an array of strings, and the strings, to bytes that will be at base.
func (t *memoryTarget) appendArgv(b []byte, base uint64, args []string) []byte {
	next := base + uint64(len(b)+(len(args)+1)*t.arch.WordSize())
	for _, arg := range args {
		b, next = t.arch.AppendWord(b, next), next+uint64(len(arg))+1
	}
	b = t.arch.AppendWord(b, 0)
	for _, arg := range args {
		b = append(append(b, arg...), 0)
	}
	return append(b, make([]byte, -len(b)&(t.arch.WordSize()-1))...)
}

type memoryRegion struct {
	target    *memoryTarget
	addr      uint64
	bytes     []byte
	extent    link.Extent
	image     *link.Image
	arguments *memoryRegion
}

func (r *memoryRegion) Addr() uint64  { return r.addr }
func (r *memoryRegion) end() uint64   { return r.addr + r.extent.Size }
func (r *memoryRegion) Bytes() []byte { return r.bytes }
func (r *memoryRegion) Mapped() bool  { return false }

func (r *memoryRegion) Commit(_ string, image *link.Image) error {
	if r.image = image; len(image.IFuncs) > 0 {
		return errors.New("has indirect functions (IFUNC), which only a running process can resolve")
	}
	return nil
}

func (r *memoryRegion) Patch(edits []link.Edit) error {
	for _, e := range edits {
		if place := r.bytes[e.Addr-r.addr:][:len(e.Old)]; bytes.Equal(place, e.Old) {
			copy(place, e.New)
		}
	}
	return nil
}

func (r *memoryRegion) Initialise() error { return r.callEach(r.image.Init) }
func (r *memoryRegion) Finalise() error   { return r.callEach(r.image.Fini) }

func (r *memoryRegion) callEach(functions []uint64) error {
	for _, f := range functions {
		if r.target.Call == nil {
			break
		}
		if _, err := r.target.Call(f); err != nil {
			return err
		}
	}
	return nil
}

func (r *memoryRegion) Release(wipe bool) {
	if wipe {
		clear(r.bytes)
	}
	r.target.free(r.arguments)
	r.target.free(r)
}
