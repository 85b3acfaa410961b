package flat

import (
	"cmp"
	"fmt"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/parallel"
)

// linked is the inputs, linked for one address.
type linked struct {
	*link.Image
	plan   *link.Plan
	memory []byte // up to the last byte in use
	base   uint64
}

// linkTwice links at address 0 for the image, and meanwhile far away for its audit.
func (b *builder) linkTwice(start string) (l, reference *linked, err error) {
	bases := [...]uint64{0, auditBase}
	var links [len(bases)]*linked
	var failures [len(bases)]error
	parallel.For(len(bases), func(i int) {
		failures[i] = object.Guard(func() (err error) {
			links[i], err = b.link(start, bases[i])
			return err
		})
	})
	return links[0], links[1], cmp.Or(failures[:]...)
}

func (b *builder) link(start string, base uint64) (*linked, error) {
	inputs, err := b.withRuntime(start)
	if err != nil {
		return nil, err
	}
	plan, err := link.NewPlan(link.Config{Arch: b.arch, PageSize: b.PageSize, Movable: true, Lookup: b.lookUp}, inputs)
	if err != nil {
		return nil, err
	}
	if plan.Size > maxImageSize {
		return nil, fmt.Errorf("%s: the image would take %d MiB, zero-filled data included, and the limit is %d MiB", b.name, plan.Size>>20, maxImageSize>>20)
	}
	room := plan.Size + plan.Size/8 + b.PageSize // for the start code's tables, most times
	l := &linked{plan: plan, memory: make([]byte, plan.Used, room), base: base &^ (plan.Align - 1)}
	if b.arch == arch.X86_64 {
		// Zeros between functions would put a disassembler out of step.
		const int3 = 0xcc
		code := l.memory[:min(plan.Segments[0].Size, plan.Used)]
		for filled := copy(code, []byte{int3}); filled < len(code); filled *= 2 {
			copy(code[filled:], code[:filled])
		}
	}
	l.Image, err = plan.Apply(l.memory[:plan.Size], l.base, func(link.TLS) ([][2]uint64, error) { return nil, nil })
	return l, err
}

// lookUp makes an import of whatever is undefined.
func (b *builder) lookUp(r link.Request) (link.Import, error) {
	switch {
	case r.Name == entryName:
		return link.Import{}, fmt.Errorf("%s: no entry function; define %s, and not as static", b.name, entryName)
	case r.Optional && strings.HasPrefix(r.Name, "_"):
		return link.Import{}, nil // such as _end, which the linker defines
	case r.TLS:
		// It has to exist for the linker to say that it is thread-local, and where.
		return link.Import{Origin: link.Bound, Block: r}, nil
	}
	return link.Import{Origin: link.Late}, nil
}
