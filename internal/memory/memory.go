// Package memory is another machine's memory as a link target.
package memory

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
)

// Config is mostly tenon.Memory, which documents the fields.
type Config struct {
	Base     uint64
	Data     uint64
	RAM      []byte
	PageSize uint64
	Call     func(addr uint64, args ...uint64) (result uint64, err error)

	// Host is the hosts' machine, or nil if they do not say.
	Host *arch.Arch
	// Defined looks a name up among the host's definitions.
	Defined func(name string) (addr uint64, ok bool)
	// CheckFree reports an error if a host uses some of the memory.
	CheckFree func(addr, size uint64) error
}

// MaxSize is the most that the modules may span.
const MaxSize = 1 << 30

// CodeAlign suits any machine's code.
const CodeAlign = 16

// A Target hands out the memory.
type Target struct {
	Config
	// Arch is nil until a host or the first module decides it.
	Arch *arch.Arch

	regions []*Region // by address
	holes   bool      // there may be room between them
	boot    *Region
	bootID  string // the Arch.ID that it was chosen for
}

// New returns an empty memory.
func New(m Config) (*Target, error) {
	switch {
	case m.Base%CodeAlign != 0:
		return nil, fmt.Errorf("the base address %#x is not a multiple of %d", m.Base, CodeAlign)
	case m.PageSize&(m.PageSize-1) != 0 || m.PageSize != 0 && m.PageSize < CodeAlign || m.PageSize > link.MaxAlign:
		return nil, fmt.Errorf("the page size %d is not a power of two from %d to %d",
			m.PageSize, CodeAlign, link.MaxAlign)
	case m.Call != nil && m.RAM == nil:
		return nil, errors.New("a Memory with Call needs RAM")
	case m.Data != 0 && m.RAM != nil:
		return nil, errors.New("a Memory with Data cannot have RAM")
	case m.Data != 0 && m.PageSize == 0:
		m.PageSize = CodeAlign
	}
	return &Target{Config: m, Arch: m.Host}, nil
}

// Reserve finds memory, at a fixed address unless that is 0.
func (t *Target) Reserve(machine *arch.Arch, extent link.Extent, at uint64) (*Region, error) {
	if t.Data != 0 && extent.DataAlign == 0 {
		return nil, errors.New("is a shared object, whose variables cannot be apart from its code; link it with ld -r")
	}
	t.Arch = machine
	var r *Region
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

func (t *Target) allocate(extent link.Extent, at uint64) (*Region, error) {
	room := link.Window{Low: t.Base, High: t.Base + min(MaxSize, math.MaxUint64-t.Base)}
	if t.RAM != nil {
		room.High = min(room.High, t.Base+uint64(len(t.RAM)))
	}
	if !t.Arch.Is64 {
		room.High = min(room.High, 1<<32)
	}
	r := &Region{target: t, extent: extent}
	if t.Data != 0 && extent.DataAlign != 0 {
		if err := r.placeData(); err != nil {
			return nil, err
		}
		extent = r.extent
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
		return nil, fmt.Errorf("%d bytes at %#x do not fit in the memory from %#x to %#x",
			extent.Size, addr, room.Low, room.High)
	}
	if err := t.CheckFree(addr, extent.Size); err != nil {
		return nil, err
	}
	r.addr = addr
	if t.RAM != nil {
		r.bytes = t.RAM[addr-t.Base:][:extent.Size]
		clear(r.bytes)
	} else {
		r.bytes = make([]byte, extent.Size)
	}
	t.regions = slices.Insert(t.regions, index, r)
	t.holes = t.holes || at != 0
	return r, nil
}

// nextData returns the first address past the modules' variables, where those are apart.
func (t *Target) nextData() uint64 {
	next := t.Data
	for _, r := range t.regions {
		next = max(next, r.data.DataAddr+r.data.DataSize)
	}
	return next
}

// free takes a region, or nil. With the last module goes the choice of machine.
func (t *Target) free(r *Region) {
	if i := slices.Index(t.regions, r); i >= 0 {
		t.regions, t.holes = slices.Delete(t.regions, i, i+1), t.holes || i < len(t.regions)-1
	}
	if len(t.regions) == 0 || len(t.regions) == 1 && t.regions[0] == t.boot {
		*t = Target{Config: t.Config, Arch: t.Host}
	}
}

// appendArgv appends an array of strings, and the strings, to bytes that will be at base.
func (t *Target) appendArgv(b []byte, base uint64, args []string) []byte {
	next := base + uint64(len(b)+(len(args)+1)*t.Arch.WordSize())
	for _, arg := range args {
		b, next = t.Arch.AppendWord(b, next), next+uint64(len(arg))+1
	}
	b = t.Arch.AppendWord(b, 0)
	for _, arg := range args {
		b = append(append(b, arg...), 0)
	}
	return append(b, make([]byte, -len(b)&(t.Arch.WordSize()-1))...)
}
