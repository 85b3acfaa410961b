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
	taken    map[uint64]bool
}

func (p *Plan) addWholeArchives() error {
	for _, a := range p.archives {
		if !a.whole {
			continue
		}
		for m, err := range a.Members() {
			if err == nil && !m.IsAttachment() {
				err = p.addObject(a.Path(m), m.Data, a.position)
			}
			if err != nil {
				return err
			}
		}
	}
	p.archives = slices.DeleteFunc(p.archives, func(a archive) bool { return a.whole })
	return nil
}

// offerArchives notes which member defines each name. An offered symbol keeps the
// archive in section, the member in value and its place in the index in size.
func (p *Plan) offerArchives() error {
	for i := range p.archives {
		a := &p.archives[i]
		a.taken = map[uint64]bool{}
		entry := uint64(0)
		err := a.Definitions(func(name string, member uint64) {
			entry++
			id := p.symbols.intern(name)
			s := &p.symbols.all[id]
			offer := symbol{section: uint32(i), value: member, size: entry}
			if s.state == undefined {
				s.state, s.section, s.value, s.size = offered, offer.section, offer.value, offer.size
			}
			if s.state == common || s.state == offered && s.has(required) {
				p.pulls.add(id, &offer)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pullMembers takes members from archives until no more are needed.
func (p *Plan) pullMembers() error {
	for len(p.pulls.waiting) > 0 {
		next := p.pulls.next()
		a, s := &p.archives[next.archive], &p.symbols.all[next.symbol]
		if s.state > common || a.taken[next.member] {
			continue
		}
		m, err := a.MemberAt(next.member)
		if err != nil {
			return err
		}
		if s.state == common && !initialises(m.Data, s.name) {
			continue
		}
		a.taken[next.member] = true
		if err := p.addObject(a.Path(m), m.Data, a.position); err != nil {
			return err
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
	table, _ := f.Symbols(elf.SHT_SYMTAB)
	for i := table.FirstGlobal; i < table.Len(); i++ {
		if s := table.At(i); table.Name(s) == name {
			return s.Bind() == elf.STB_GLOBAL && s.Type() != elf.STT_FUNC &&
				s.Section != object.SectionUndefined && s.Section < object.SectionReserved
		}
	}
	return false
}

// pull is a needed member. GNU ld goes round a group of archives, and passes over
// each index until it yields nothing more. Sorting by when ld would get to a
// member gives its order, which is that of the constructors, without its passes.
type pull struct {
	round, archive, pass, entry uint32
	symbol                      uint32
	member                      uint64
}

type pullQueue struct {
	waiting []pull
	current pull
}

func (q *pullQueue) add(id uint32, offer *symbol) {
	next := pull{round: q.current.round, archive: offer.section, entry: uint32(offer.size), symbol: id, member: offer.value}
	switch {
	case next.archive < q.current.archive:
		next.round++
	case next.archive == q.current.archive:
		if next.pass = q.current.pass; next.entry < q.current.entry {
			next.pass++
		}
	}
	q.waiting = append(q.waiting, next)
	heap.Fix(q, len(q.waiting)-1)
}

func (q *pullQueue) next() pull {
	q.current = q.waiting[0]
	heap.Pop(q)
	return q.current
}

func (q *pullQueue) Len() int      { return len(q.waiting) }
func (q *pullQueue) Swap(i, j int) { q.waiting[i], q.waiting[j] = q.waiting[j], q.waiting[i] }
func (q *pullQueue) Push(x any)    { q.waiting = append(q.waiting, x.(pull)) }

// Pop returns nothing, which saves an allocation: next has read the element.
func (q *pullQueue) Pop() any {
	q.waiting = q.waiting[:len(q.waiting)-1]
	return nil
}

func (q *pullQueue) Less(i, j int) bool {
	a, b := &q.waiting[i], &q.waiting[j]
	return cmp.Or(
		cmp.Compare(uint64(a.round)<<32|uint64(a.archive), uint64(b.round)<<32|uint64(b.archive)),
		cmp.Compare(uint64(a.pass)<<32|uint64(a.entry), uint64(b.pass)<<32|uint64(b.entry)),
	) < 0
}
