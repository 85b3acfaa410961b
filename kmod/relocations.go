package kmod

import (
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/relocs"
)

func (t *target) checkRelocations(v *Verdict, c *ko.Contents) {
	faults, known := relocs.Check(t.Kernel, c)
	if !known {
		v.skip("relocations")
	}
	for _, f := range faults {
		if f.If == (relocs.Outcome{}) {
			v.addFault(f)
		} else {
			v.postponed = append(v.postponed, f)
		}
	}
}

// relocateWeak reports the faults that were waiting to see what became of a weak import.
func (v *Verdict) relocateWeak(symbol string, isNull bool) {
	for _, f := range v.postponed {
		if f.If == (relocs.Outcome{Symbol: symbol, Null: isNull}) {
			v.addFault(f)
		}
	}
}

func (v *Verdict) addFault(f relocs.Fault) {
	at, errno := stageRelocations, ENOEXEC
	p := Problem{Kind: KindBadRelocation, Symbol: f.Symbol, Message: f.Message, derails: f.MayCrash,
		Advice: "Build all of the module with the kernel's own build system and flags, " +
			"and do not relocate it beforehand."}
	switch f.Kind {
	case relocs.PatchSymbol:
		errno, p.Kind = EINVAL, KindLivepatchSymbol
		p.Advice = "Build the patch again for this kernel, and check it against the kernel's image or package."
	case relocs.StubSection:
		at = stageSections
		fallthrough
	case relocs.TrampolineSection:
		p.Kind, p.Advice = KindBadELF, "Link it with the kernel's own build system, and do not strip that section."
	case relocs.Relocation:
	}
	if f.Refused == yes {
		v.refuse(at, errno, p)
	} else {
		v.doubt(at, p)
	}
}
