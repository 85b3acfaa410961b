package link

import (
	"cmp"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// pairedAddends returns A for each entry of a REL table that holds only the high
// part of it. The low part is in the next entry of the paired type for the same
// symbol, or failing that the last one before. Several may share one.
func (p *Plan) pairedAddends(at *relocated) []int64 {
	type key struct{ symbol, kind uint32 }
	low := map[key]int64{}
	addends := make([]int64, at.relocs.Len())
	note := func(r object.Reloc) (how *arch.Reloc, own int64) {
		how = p.Arch.Reloc(r.Type)
		if r.Offset <= uint64(len(at.code)) && uint64(how.Size) <= uint64(len(at.code))-r.Offset {
			own = how.Addend(at.code[r.Offset:])
		}
		low[key{r.Symbol, r.Type}] = own
		return how, own
	}
	for i := range addends {
		note(at.relocs.At(i))
	}
	for i := len(addends) - 1; i >= 0; i-- {
		r := at.relocs.At(i)
		if how, own := note(r); how.Pair != 0 {
			addends[i] = int64(int32(own + low[key{r.Symbol, how.Pair}]))
		}
	}
	return addends
}

// applyLowHalf applies an entry whose symbol is the place of another. It becomes an entry
// against that one's target, measured from that one's place.
func (w *writer) applyLowHalf(s *site) error {
	high, err := w.highHalfOf(s)
	if err != nil {
		return err
	}
	low, target := *s, &w.symbols.all[high.id]
	low.Symbol, low.id, low.operand = high.Symbol, high.id, high.operand
	low.Addend += high.Addend + int64(s.Offset-high.Offset)
	addr := w.addressOf(&high) + uint64(high.Addend)
	if high.operand == arch.Symbol && w.asAbsolute(&high, target, addr) != nil {
		absolute := *s.how
		absolute.Base, low.how = arch.Zero, &absolute
		if target.state == late {
			w.addLateSite(low.id, LateSite{Addr: w.placeOf(s), Addend: low.Addend, Type: s.Type})
		}
		return w.put(&low, addr+uint64(s.Addend))
	}
	const half = 0x800
	v := w.value(&high, addr)
	if s.Addend != 0 && (high.operand != arch.Symbol || (v+half)>>12 != (v+s.Addend+half)>>12) {
		return w.errorAt(s, "is out of range: its addend, %d, does not fit beside the high half", s.Addend)
	}
	return w.applySite(&low)
}

func (w *writer) highHalfOf(s *site) (site, error) {
	at := s.at
	if len(at.highHalves) == 0 {
		for i := range at.relocs.Len() {
			if r := at.relocs.At(i); w.Arch.Reloc(r.Type).IsHighHalf {
				at.highHalves = append(at.highHalves, r)
			}
		}
		slices.SortStableFunc(at.highHalves, byOffset)
	}
	if s.Symbol != 0 {
		label := at.table.At(int(s.Symbol))
		i, found := slices.BinarySearchFunc(at.highHalves, object.Reloc{Offset: label.Value}, byOffset)
		if found && label.Section == at.index {
			return w.settle(at, at.highHalves[i])
		}
	}
	return site{}, w.errorAt(s, "is damaged: the section has no high half of an address there")
}

func byOffset(a, b object.Reloc) int { return cmp.Compare(a.Offset, b.Offset) }

// asAbsolute returns the row that gives an instruction an address outside the image itself,
// where it cannot hold the distance. That is how code far from 0 tests a weak symbol.
func (w *writer) asAbsolute(s *site, target *symbol, addr uint64) *arch.Reloc {
	if !s.how.IsHighHalf || target.inImage() || w.config.Movable || s.how.Fits(w.value(s, addr)) {
		return nil
	}
	return s.how.Field.Other
}

// applyDifference applies entry i, a Minuend, along with the next.
func (w *writer) applyDifference(s *site, i int) error {
	var next site
	if i+1 < s.at.relocs.Len() {
		var err error
		if next, err = w.settle(s.at, s.at.relocs.At(i+1)); err != nil {
			return err
		}
	}
	if next.operand != arch.Subtrahend || next.Offset != s.Offset {
		return w.errorAt(s, "is damaged: nothing is subtracted from it")
	}
	if w.symbols.all[s.id].state == discarded || w.symbols.all[next.id].state == discarded {
		return nil
	}
	how := *s.how
	how.Min, how.Max = 0, 1<<min(7*arch.ULEB128Size(s.at.code[s.Offset:]), 63)-1
	s.how = &how
	return w.put(s, w.addressOf(s)+uint64(s.Addend)-w.addressOf(&next)-uint64(next.Addend))
}
