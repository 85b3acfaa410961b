package link

import (
	"math"
	"strings"

	"tenon/internal/text"
)

// boundary is the start or end of a group.
type boundary struct {
	group uint32
	end   bool
}

// linkerSymbol returns the place of a name that linkers define by convention.
func linkerSymbol(name string) (boundary, bool) {
	switch name {
	case "__dso_handle":
		return boundary{group: handleGroup}, true
	case "_GLOBAL_OFFSET_TABLE_":
		return boundary{group: gotGroup}, true
	case "_TLS_MODULE_BASE_":
		return boundary{group: tdataGroup}, true
	case "__executable_start":
		return boundary{group: textGroup}, true
	case "etext", "_etext", "__etext":
		return boundary{stubGroup, true}, true
	case "__exidx_start", "__exidx_end":
		return boundary{indexGroup, name == "__exidx_end"}, true
	case "edata", "_edata", "__bss_start":
		return boundary{group: bssGroup}, true
	case "end", "_end":
		return boundary{bssGroup, true}, true
	}
	return boundary{}, false
}

// IsEnd reports whether a name stands for the first address past a program.
func IsEnd(name string) bool { return name == "_end" || name == "end" }

// sectionBoundary takes __start_NAME or __stop_NAME apart.
func sectionBoundary(symbol string) (section string, end, ok bool) {
	if section, ok = strings.CutPrefix(symbol, "__start_"); ok {
		return section, false, true
	}
	section, ok = strings.CutPrefix(symbol, "__stop_")
	return section, true, ok
}

// isSynthetic reports whether the linker defines a name whatever the host has.
// The rest of linkerSymbol's names are ones that a host may use for itself.
func (p *Plan) isSynthetic(name string) bool {
	if section, _, ok := sectionBoundary(name); ok {
		return p.hasSection(section)
	}
	at, ok := linkerSymbol(name)
	return ok && (at.group == handleGroup || at.group == gotGroup || at.group == tdataGroup || at.group == indexGroup)
}

func (p *Plan) hasSection(name string) bool {
	if p.sectionNames == nil {
		p.sectionNames = map[string]bool{}
	}
	for ; p.namesSeen < len(p.objects); p.namesSeen++ {
		o := p.objects[p.namesSeen]
		for i := range o.Sections {
			if name := o.SectionName(&o.Sections[i]); o.loads(uint32(i)) && text.IsIdentifier(name, "") {
				p.sectionNames[name] = true
			}
		}
	}
	return p.sectionNames[name]
}

// defineSynthetic gives an undefined symbol its conventional meaning, if it has one.
func (p *Plan) defineSynthetic(s *symbol) {
	at, ok := linkerSymbol(s.name)
	if section, end, isBoundary := sectionBoundary(s.name); isBoundary {
		at.end = end
		at.group, ok = p.named[section]
	}
	if !ok {
		return
	}
	s.state, s.section, s.value, s.size = synthetic, at.group, 0, 0
	if at.end {
		s.value = atGroupEnd
	}
	if at.group == handleGroup {
		p.groups[handleGroup].size = uint64(p.Arch.WordSize())
	}
}

// atGroupEnd is the value of a synthetic symbol whose group may still grow.
const atGroupEnd = math.MaxUint64
