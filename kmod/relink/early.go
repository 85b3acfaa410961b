package relink

import (
	"slices"
	"strings"
)

// The guard runs where the module's init function would. By then the kernel has walked
// the module's tables and may have run code that they point to, and it walks some again
// after the guard has refused. None of them may lead to a bound address.
//
// Each release brings new tables, so the lists here are of what is known to be harmless.

var ordinarySections = []string{".data", ".rodata", ".init.data", ".init.rodata", ".exit.data", ".ref.data"}

// isOrdinary reports whether the kernel leaves a section's contents to the module.
func isOrdinary(s *section) bool {
	return s.IsCode() || slices.ContainsFunc(ordinarySections, func(name string) bool {
		return s.Name == name || strings.HasPrefix(s.Name, name+".")
	})
}

// The kernel may read or write what a shallow table points to, but does not call it, or
// follow the pointers in it.
var shallowTables = []string{
	// Instructions to patch or to look up, and the keys that choose the patch.
	alternativesTable, exceptionTable, jumpTable, staticCallTable,
	".call_sites", ".cfi_sites", ".ibt_endbr_seal", ".parainstructions", ".retpoline_sites", ".return_sites",
	".smp_locks", "__mcount_loc", "__patchable_function_entries", "__bug_table", "__kcfi_traps",
	".orc_unwind_ip", ".eh_frame", ".init.eh_frame", ".sframe", "_error_injection_whitelist", "_kprobe_blacklist",
	// Strings.
	"__dyndbg", "__trace_printk_fmt", "__tracepoint_str",
	// No other module can take an export until init has succeeded.
	"__ksymtab", "__ksymtab_gpl",
}

// earlyImports returns the undefined symbols that the kernel may reach whatever the guard
// says, each with the section that it starts from.
func (f *file) earlyImports() map[uint32]string {
	w := newWalk(f)
	for r := range f.References() {
		if isOrdinary(r.In) {
			continue
		}
		w.table = r.In.Name
		w.touch(r)
		w.enter(r)
		w.finish()
	}
	return w.imports
}

// enter goes as far beyond a table's reference as the kernel may.
func (w *walk) enter(r reference) {
	switch table := r.In.Name; {
	case table == "__param":
		w.enterParameter(r)
	case table == ".printk_index":
		w.enterPrintkEntry(w.target(r))
	case table == alternativesTable:
		w.machine.enterAlternative(w, r)
	case table == thisModuleSection && w.isEntryPoint(r):
	case slices.Contains(shallowTables, table):
	default:
		w.follow(r)
	}
}

// isEntryPoint is true of the two functions that only run once the guard has agreed.
func (w *walk) isEntryPoint(r reference) bool {
	name := w.Symbols[r.Symbol].Name
	return name == "init_module" || name == "cleanup_module"
}

// enterPrintkEntry reads the strings of a struct pi_entry, which is packed.
func (w *walk) enterPrintkEntry(entry spot) {
	const format, function, file, level, prefix = 0, 8, 16, 28, 36
	w.touchFields(entry, format, function, file, level, prefix)
}

// checkEarly refuses a symbol whose address the guard cannot protect.
func (b *binder) checkEarly(e *entry) *refusal {
	table := b.early()[b.Globals[e.Name]]
	if table == "" {
		return nil
	}
	return refuse(kindEarly, "Use the symbol only from the module's init function on.",
		"is reached from %s, which the kernel follows before the module can check that it is the right build", table)
}
