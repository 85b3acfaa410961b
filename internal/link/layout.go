package link

import (
	"cmp"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
)

// layOut gives each group and section its offset in the image: code, then
// constants, then variables, each on pages of their own.
func (p *Plan) layOut() error {
	p.sizeTables()
	if p.config.Pin != nil { // the system's loader aligns the block as its first values are
		p.groups[tdataGroup].align = max(p.groups[tdataGroup].align, p.groups[tbssGroup].align)
	}
	page := cmp.Or(p.config.PageSize, p.Arch.PageSize)
	order := take[uint32](&p.scratch, len(p.groups))[:0]
	for id := range p.groups[1:] {
		order = append(order, uint32(id+1))
	}
	slices.SortStableFunc(order, func(a, b uint32) int { return p.groups[a].rank() - p.groups[b].rank() })

	p.Align = page
	p.Segments = make([]Segment, 0, 4)
	end := uint64(0)
	for _, id := range order {
		g := &p.groups[id]
		if g.access == Read && p.config.ConstantsWithCode {
			g.access = Execute
		}
		if g.size == 0 || id == tbssGroup {
			g.offset = end
			continue
		}
		if n := len(p.Segments); n == 0 || p.Segments[n-1].Access != g.access {
			end = object.AlignUp(end, page)
			p.Segments = append(p.Segments, Segment{Offset: end, Access: g.access})
		}
		g.offset = object.AlignUp(end, g.align)
		end, p.Align = g.offset+g.size, max(p.Align, g.align)
		if end > maxSize(p.Arch) {
			return tooMuchMemory(p.Arch, p.name)
		}
		segment := &p.Segments[len(p.Segments)-1]
		segment.Size = object.AlignUp(end, page) - segment.Offset
		if g.role != zeroFilled {
			p.Filled = end
		}
	}
	p.Used, p.Size = end, object.AlignUp(max(end, 1), page)
	p.findData()
	p.layOutTLS()
	for _, o := range p.objects {
		for i, id := range o.groupOf {
			o.Sections[i].Addr += p.groups[id].offset
		}
	}
	return nil
}

// findData notes the part of the image that may be placed apart from the rest.
func (p *Plan) findData() {
	p.DataOffset, p.DataAlign = p.Used, 1
	for _, g := range p.groups {
		if g.access >= Write && g.size > 0 {
			p.DataOffset, p.DataAlign = min(p.DataOffset, g.offset), max(p.DataAlign, g.align)
		}
	}
}

// moveData gives the variables the offsets, from the base, of the place that they will have.
func (p *Plan) moveData(to Placement) {
	moves := make([]uint64, len(p.groups))
	for id := range p.groups {
		if g := &p.groups[id]; g.access >= Write {
			offset := to.DataAddr + max(g.offset, p.DataOffset) - p.DataOffset - to.Base
			moves[id], g.offset = offset-g.offset, offset
		}
	}
	for _, o := range p.objects {
		for i, id := range o.groupOf {
			o.Sections[i].Addr += moves[id]
		}
	}
}

func (g *group) rank() int {
	if g.role == zeroFilled {
		return 2*int(g.access) + 1
	}
	return 2 * int(g.access)
}

// sizeTables sizes the groups that the linker fills itself.
func (p *Plan) sizeTables() {
	word := uint64(p.Arch.WordSize())
	p.groups[gotGroup].size = uint64(len(p.slots)+2*len(p.tls.entries)) * word
	p.groups[stubGroup].size = uint64(len(p.stubs)) * p.Arch.StubSize
	p.groups[stubSlotGroup].size = uint64(len(p.stubs)) * p.stubSlotSize()
	for _, id := range p.stubs {
		s := &p.symbols.all[id]
		if s.state == late || s.state == defined && s.is(object.TypeIFunc) {
			p.groups[stubSlotGroup].access = Write // the slot is filled later
		}
		if s.state == late && p.config.Trap != nil {
			p.groups[lateNamesGroup].size += uint64(len(s.name)) + 1
		}
	}
}

func (p *Plan) stubSlotSize() uint64 {
	if p.config.Trap != nil {
		return 2 * uint64(p.Arch.WordSize())
	}
	return uint64(p.Arch.WordSize())
}

func maxSize(a *arch.Arch) uint64 { return min(MaxImageSize, uint64(1)<<(8*a.WordSize()-1)-1) }

func tooMuchMemory(a *arch.Arch, name string) error {
	return text.ErrorIn(name, "the module needs more than the limit of %d GiB of memory", (maxSize(a)+1)>>30)
}
