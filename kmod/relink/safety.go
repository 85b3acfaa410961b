package relink

import (
	"fmt"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod"
)

// A refusal says why a symbol cannot be had. Any other error is a failure to read.
type refusal struct{ kmod.Problem }

func (r *refusal) Error() string { return r.Message }

func refuse(kind kmod.Kind, advice, format string, args ...any) *refusal {
	return &refusal{kmod.Problem{Kind: kind, Advice: advice, Message: text.Printablef(format, args...)}}
}

const (
	kindAbsent   = "absent-symbol"
	kindEarly    = "early-reference"
	kindSealed   = "sealed"
	doWithout    = "Do without the symbol."
	portIt       = "Port the module to this kernel, and rebuild it."
	otherMachine = "is not exported, and tenon binds by address for x86-64 and arm64 only, not for %s"
)

// locate finds the address of a symbol, if it is safe to bind.
func (b *binder) locate(e *entry) (uint64, error) {
	symbols, err := b.symbolMap()
	if err != nil && b.machine == nil {
		return 0, refuse(kindAbsent, doWithout, otherMachine, b.module.Machine())
	} else if err != nil {
		return 0, err
	}
	if err := checkMap(symbols); err != nil {
		return 0, text.ErrorIn(b.name, "%w", err)
	}
	found := symbols.Lookup(e.Name)
	if e.InModule {
		found = slices.DeleteFunc(found, func(s kmod.Symbol) bool { return s.Type >= 'a' })
	}
	switch {
	case len(found) == 0:
		return 0, absence(e.Name, symbols)
	case !b.module.GPLCompatible():
		return 0, refuse("licence", "Do without the symbol, or use a GPL-compatible licence.",
			"is not exported, and the module's licence is '%s'", b.module.License)
	case b.machine == nil:
		return 0, refuse("machine", doWithout, otherMachine, b.module.Machine())
	case slices.ContainsFunc(found, func(s kmod.Symbol) bool { return s.Address != found[0].Address }):
		return 0, refuse("ambiguous", doWithout, "is ambiguous: the kernel has %d symbols of that name", len(found))
	case isClone(e.Name):
		return 0, refuse("clone", doWithout, "is a compiler's clone, whose calling convention may be its own")
	case e.At != 0 && isOffset(e.At) != isOffset(found[0].Address),
		e.PerCPU != nil && *e.PerCPU != isPerCPU(found[0], symbols):
		return 0, refuse("prototype", portIt, "is per-CPU in only one of this kernel and the one that the module was prepared for")
	}
	s := found[0]
	if err := checkMemory(s, symbols); err != nil {
		return 0, err
	}
	if err := b.checkPrototype(e); err != nil {
		return 0, err
	}
	if r := b.checkEarly(e); r != nil {
		return 0, r
	}
	return s.Address, b.checkLanding(e, s, symbols)
}

// checkMap notices a System.map that another build has left beside the image, by tables
// whose size almost any change to the kernel alters.
func checkMap(symbols *kmod.SymbolMap) error {
	for _, s := range symbols.Sections {
		if !slices.Contains([]string{".orc_unwind", ".BTF", "__bug_table", "__ksymtab"}, s.Name) {
			continue
		}
		if end := symbols.Lookup("__stop_" + strings.TrimPrefix(s.Name, ".")); end != nil && end[0].Address != s.Address+s.Size {
			return fmt.Errorf("its System.map is not of the same build as its image: they end %s at %#x and %#x; replace or remove the map",
				s.Name, end[0].Address, s.Address+s.Size)
		}
	}
	return nil
}

func isClone(name string) bool {
	return slices.ContainsFunc([]string{".isra", ".constprop", ".part", ".cold", ".llvm", ".lto_priv", ".specialized"},
		func(mark string) bool { return strings.Contains(name, mark) })
}

func absence(name string, symbols *kmod.SymbolMap) *refusal {
	prefix := name + "."
	for _, s := range symbols.Symbols {
		if strings.HasPrefix(s.Name, prefix) && isClone(s.Name) {
			return refuse("clone", doWithout, "is there only as the compiler's clone %s, whose calling convention may be its own", s.Name)
		}
	}
	if symbols.FunctionsOnly() {
		return refuse(kindAbsent, "If it is a variable, put the kernel's real System.map beside its image. "+
			"Otherwise declare it weak, or name the module that exports it.",
			"is not in the kernel's symbol map, which lists functions only")
	}
	return refuse(kindAbsent, "Declare it weak, or name the module that exports it.", "is not in the kernel")
}

// isOffset tells a per-CPU variable's offset, which KASLR does not move, from an address.
func isOffset(address uint64) bool { return int64(address) >= 0 }

// liesBetween is false if the map lacks either bound.
func liesBetween(s kmod.Symbol, symbols *kmod.SymbolMap, first, last string) bool {
	start, end := symbols.Lookup(first), symbols.Lookup(last)
	return start != nil && end != nil && start[0].Address <= s.Address && s.Address < end[0].Address
}

func isPerCPU(s kmod.Symbol, symbols *kmod.SymbolMap) bool {
	return isOffset(s.Address) || liesBetween(s, symbols, "__per_cpu_start", "__per_cpu_end") ||
		symbols.SectionAt(s.Address) == ".data..percpu"
}

func checkMemory(s kmod.Symbol, symbols *kmod.SymbolMap) error {
	section := symbols.SectionAt(s.Address)
	switch {
	case isPerCPU(s, symbols):
	case liesBetween(s, symbols, "__init_begin", "__init_end") || liesBetween(s, symbols, "_sinittext", "_einittext") ||
		strings.HasPrefix(section, ".init") || strings.HasPrefix(section, ".exit"):
		return refuse("init-memory", doWithout, "is in __init memory, which the kernel frees after it has booted")
	case s.Type|0x20 == 'a':
		return refuse("absolute", doWithout, "is a constant of the kernel's link, which may or may not move with the kernel")
	}
	return nil
}

// checkPrototype treats a symbol whose type is no longer the same as absent. So it
// does one that BTF has ceased to describe, as it does when the compiler has changed the
// parameters.
func (b *binder) checkPrototype(e *entry) error {
	if e.Prototype == "" {
		return nil
	}
	types, err := b.types()
	if len(types) == 0 {
		return err
	}
	switch now := types.lookup(e.Name); now {
	case e.Prototype:
		return nil
	case "":
		return refuse("prototype", portIt, "was %s, and the kernel's BTF now has no such symbol", e.Prototype)
	default:
		return refuse("prototype", portIt, "has changed from %s to %s", e.Prototype, now)
	}
}
