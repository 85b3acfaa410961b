package flat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/parallel"
)

// linked is the inputs, linked for one address.
type linked struct {
	*link.Image
	plan        *link.Plan
	memory      []byte // up to the last byte in use
	base, align uint64
}

var errNoEntry = errors.New("no entry function")

// linkFirstEntry is linkTwice with the first of the entries that the inputs define.
func (b *builder) linkFirstEntry(start string) (l, reference *linked, err error) {
	for _, b.Entry = range b.entries {
		if len(b.entries) > 1 && b.Entry == usualEntry && !slices.ContainsFunc(b.inputs, b.mayDefineEntry) {
			continue
		}
		if l, reference, err = b.linkTwice(start); !errors.Is(err, errNoEntry) {
			return l, reference, err
		}
	}
	if len(b.entries) == 1 {
		return nil, nil, fmt.Errorf("%s: %w; define %s, and not as static", b.name, err, link.Display(b.Entry))
	}
	return nil, nil, fmt.Errorf("%s: %w; define %s or %s, and not as static, or name another with Options.Entry",
		b.name, err, usualEntry, otherEntry)
}

// mayDefineEntry leaves archives, and damage, for the linker to look into.
func (b *builder) mayDefineEntry(in link.Input) bool {
	f, err := object.Parse(in.Name, in.Data)
	if err != nil {
		return true
	}
	_, ok := f.Definition(b.Entry)
	return ok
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
	l := &linked{plan: plan, memory: make([]byte, plan.Used, room), align: max(plan.Align, b.align)}
	l.base = uint64(b.arch.Wrap(int64(base))) &^ (l.align - 1)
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
	case r.Name == b.Entry:
		return link.Import{}, errNoEntry
	case r.Optional && strings.HasPrefix(r.Name, "_"):
		return link.Import{}, nil // such as _end, which the linker defines
	case r.TLS:
		// It has to exist for the linker to say that it is thread-local, and where.
		return link.Import{Origin: link.Bound, Block: r}, nil
	}
	return link.Import{Origin: link.Late}, nil
}
