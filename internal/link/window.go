package link

import (
	"fmt"
	"math"

	"tenon/internal/arch"
)

// Window is an interval of addresses, both ends included.
type Window struct{ Low, High uint64 }

// Anywhere is the window of an image that can run at any address.
var Anywhere = Window{0, math.MaxUint64}

// Holds reports whether size bytes at addr lie in the window.
func (w Window) Holds(addr, size uint64) bool {
	return addr >= w.Low && addr <= w.High && size <= w.High-addr
}

func (w Window) intersect(other Window) Window {
	return Window{max(w.Low, other.Low), min(w.High, other.High)}
}

// offset returns addr+delta, or the end of the address space that it would pass.
func offset(addr uint64, delta int64) uint64 {
	sum := addr + uint64(delta)
	switch {
	case delta < 0 && sum > addr:
		return 0
	case delta > 0 && sum < addr:
		return math.MaxUint64
	}
	return sum
}

// reach is a relocation that limits where the image can be.
type reach struct {
	window  Window
	site    site
	section relocated
}

// noteReach records the limit, if any, that a reference to an address sets.
func (p *Plan) noteReach(s *site, target *symbol) {
	how := s.how
	if !how.Checked() || !p.Arch.Is64 || p.config.Movable || how.IsHighHalf {
		return
	}
	relative := how.Base == arch.Place || how.Base == arch.Page
	addr := target.value + uint64(s.Addend)
	var window Window
	switch {
	case target.state == late && !target.has(viaStub):
		if relative {
			p.groups[guardGroup].size = 1
		}
		return
	case target.inImage() && how.Base == arch.Zero:
		window = Window{0, uint64(how.Max)}
	case target.inImage():
		return
	case relative:
		const margin = 4096 // for relocations that count in pages
		window = Window{offset(addr, margin-how.Max), offset(addr, -margin-how.Min)}
	case how.Base == arch.Zero && !how.Fits(int64(addr)):
		window = Window{1, 0} // only a stub can help
	default:
		return
	}
	if n := len(p.reaches); n > 0 && p.reaches[n-1].window == window && (target.inImage() || p.reaches[n-1].site.id == s.id) {
		return
	}
	p.reaches = append(p.reaches, reach{window, *s, *s.at})
}

// chooseWindow finds the addresses from which the image reaches everything. A
// function that is too far away is replaced by its stub. Data cannot be.
func (p *Plan) chooseWindow() error {
	p.Window = Anywhere
	for i := range p.reaches {
		p.Window = p.Window.intersect(p.reaches[i].window)
	}
	if p.Window.Low < p.Window.High {
		return nil
	}
	p.Window = Anywhere
	var first *reach
	for i := range p.reaches {
		r := &p.reaches[i]
		r.site.at = &r.section
		target := &p.symbols.all[r.site.id]
		if target.state == imported && (target.has(viaStub) || p.config.IsCode != nil && p.config.IsCode(target.value)) {
			target.flags |= viaStub
			p.needStub(r.site.id)
			r.window = Anywhere
			if r.site.how.Base == arch.Zero {
				r.window.High = uint64(r.site.how.Max)
			}
		}
		narrowed := p.Window.intersect(r.window)
		if narrowed.Low >= narrowed.High {
			return p.unreachable(r, first)
		}
		if first == nil && narrowed != p.Window {
			first = r
		}
		p.Window = narrowed
	}
	return nil
}

func (p *Plan) unreachable(r, other *reach) error {
	describe := func(r *reach) string {
		if target := &p.symbols.all[r.site.id]; !target.inImage() {
			return fmt.Sprintf("near %s at %#x", Display(target.name), target.value)
		}
		return fmt.Sprintf("below address %#x, as code built with -fno-pic does", r.window.High)
	}
	advice := "recompile with -fPIC"
	if r.site.how.Base == arch.Zero {
		advice += ", not -fno-pic"
	}
	if field := r.site.how.Field; field != nil && field.Advice != "" {
		advice = field.Advice
	}
	if target := &p.symbols.all[r.site.id]; other == nil || r.window.Low > r.window.High {
		return p.errorAt(&r.site, "is out of range: %#x is not in [%#x, %#x]; %s",
			target.value+uint64(r.site.Addend), r.site.how.Min, r.site.how.Max, advice)
	}
	return p.errorAt(&r.site, "is out of range: it needs the module %s, but %s needs it %s; %s",
		describe(r), Display(other.section.Name), describe(other), advice)
}
