package link

import (
	"cmp"
	"container/heap"
	"debug/elf"
	"slices"

	"tenon/internal/object"
)

type archive struct {
	*object.Archive
	position int
	whole    bool // may be taken whole
}

func (p *Plan) addWholeArchives() error {
	for _, a := range p.archives {
		if !a.whole {
			continue
		}
		if err := a.EachObject(func(m object.Member) error { return p.addObject(a.Path(m), m.Data, a.position) }); err != nil {
			return err
		}
	}
	p.archives = slices.DeleteFunc(p.archives, func(a archive) bool { return a.whole })
	return nil
}

// offerArchives notes which member defines each name. An offered symbol keeps the
// member's index in p.pulls.members as its value.
func (p *Plan) offerArchives() error {
	q := &p.pulls
	if len(p.archives) > 0 {
		const usualMembers = 32
		q.wants = take[want](&p.scratch, cap(p.symbols.all))[:0]
		q.members = take[member](&p.scratch, usualMembers)[:0]
		q.waiting = take[uint32](&p.scratch, usualMembers)[:0]
	}
	for i, a := range p.archives {
		listed := memberIndex{first: len(q.members), archive: uint32(i)}
		err := a.Definitions(func(name string, offset uint64) {
			index := listed.of(offset, q)
			id := p.symbols.intern(name)
			s := &p.symbols.all[id]
			if s.state == undefined {
				s.state, s.value = offered, uint64(index)
			}
			if s.state == common || s.state == offered && s.has(required) {
				q.add(index, id)
			}
		})
		if err != nil {
			return err
		}
	}
	p.inputs.reserve(min(len(q.members), 128))
	return nil
}

// memberIndex numbers an archive's members in the order in which its index first names them.
type memberIndex struct {
	archive uint32
	first   int
	// byOffset is needed only once the index goes backwards, which few do.
	byOffset map[uint64]uint32
}

func (x *memberIndex) of(offset uint64, q *pullQueue) uint32 {
	last := len(q.members) - 1
	if last >= x.first && offset == q.members[last].offset {
		return uint32(last)
	}
	if last >= x.first && offset < q.members[last].offset && x.byOffset == nil {
		x.byOffset = map[uint64]uint32{}
		for i := x.first; i <= last; i++ {
			x.byOffset[q.members[i].offset] = uint32(i)
		}
	}
	if index, known := x.byOffset[offset]; known {
		return index
	}
	if x.byOffset != nil {
		x.byOffset[offset] = uint32(last + 1)
	}
	q.members = append(q.members, member{turn: turn{archive: x.archive, member: uint32(last + 1)}, offset: offset})
	return uint32(last + 1)
}

// pullMembers takes members from archives until no more are needed.
func (p *Plan) pullMembers() error {
	for q := &p.pulls; len(q.waiting) > 0; {
		next := q.next()
		a := &p.archives[next.archive]
		m, err := a.MemberAt(next.offset)
		if err != nil {
			return err
		}
		// Another member may have defined the names in the meantime.
		for w := next.wants; w != 0 && !next.taken; w = q.wants[w-1].previous {
			s := &p.symbols.all[q.wants[w-1].symbol]
			next.taken = s.state == offered || s.state == common && initialises(m.Data, s.name)
		}
		next.wants = 0
		if next.taken {
			if err := p.addObject(a.Path(m), m.Data, a.position); err != nil {
				return err
			}
		}
	}
	return nil
}

// initialises reports whether a member gives a common symbol a real definition,
// the only case in which a common symbol pulls one.
func initialises(member []byte, name string) bool {
	f, err := object.Parse("", member)
	if err != nil {
		return true // so that addObject reports it
	}
	s, ok := f.Definition(name)
	return ok && s.Bind() == elf.STB_GLOBAL && s.Type() != elf.STT_FUNC && s.Section < object.SectionReserved
}

type member struct {
	turn   // its latest
	offset uint64
	wants  uint32 // one more than the index of its latest want, or 0
	taken  bool
}

// want is a symbol for whose sake a member is in the queue.
type want struct{ symbol, previous uint32 }

// turn is when GNU ld would get to a member. It goes round a group of archives, and
// passes over each until that yields nothing more. Sorting by turn gives its order,
// which is that of the constructors, without its passes.
type turn struct{ round, archive, pass, member uint32 }

type pullQueue struct {
	members []member
	wants   []want
	waiting []uint32 // a heap of members, by their turns
	current turn
}

func (q *pullQueue) add(index, symbol uint32) {
	m := &q.members[index]
	if m.taken {
		return
	}
	queued := m.wants != 0
	q.wants = append(q.wants, want{symbol, m.wants})
	m.wants = uint32(len(q.wants))
	if queued {
		return
	}
	m.round, m.pass = q.current.round, 0
	switch {
	case m.archive < q.current.archive:
		m.round++
	case m.archive == q.current.archive:
		m.pass = q.current.pass
		if index < q.current.member {
			m.pass++
		}
	}
	heap.Push(q, index)
}

func (q *pullQueue) next() *member {
	m := &q.members[heap.Pop(q).(uint32)]
	q.current = m.turn
	return m
}

func (q *pullQueue) Len() int      { return len(q.waiting) }
func (q *pullQueue) Swap(i, j int) { q.waiting[i], q.waiting[j] = q.waiting[j], q.waiting[i] }
func (q *pullQueue) Push(x any)    { q.waiting = append(q.waiting, x.(uint32)) }

func (q *pullQueue) Pop() any {
	last := q.waiting[len(q.waiting)-1]
	q.waiting = q.waiting[:len(q.waiting)-1]
	return last
}

func (q *pullQueue) Less(i, j int) bool {
	a, b := &q.members[q.waiting[i]], &q.members[q.waiting[j]]
	return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.archive, b.archive),
		cmp.Compare(a.pass, b.pass), cmp.Compare(a.member, b.member)) < 0
}
