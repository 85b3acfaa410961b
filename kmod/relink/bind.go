package relink

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/usage"
)

// A binder binds one module for one kernel.
type binder struct {
	*target
	module    *kmod.Module
	record    *record
	options   Options
	preparing bool
	usage     usage.Record

	// open sets these.
	*file
	uses  map[uint32][]reference // by symbol, for those of the record
	early func() map[uint32]string
}

// bind returns the bound module, unsigned and unpacked.
func (b *binder) bind() (*kmod.Module, error) {
	if err := b.open(); err != nil {
		return nil, b.asMisfit(err)
	}
	if err := b.settleAll(); err != nil {
		return nil, err
	}
	if err := b.apply(); err != nil {
		return nil, b.asMisfit(err)
	}
	m, err := b.finish()
	if err != nil || !b.preparing || b.record.Strategy != kmod.StrategyLoadTime {
		return m, err
	}
	if err := b.unbind(b.record); err != nil {
		return nil, err
	}
	for i := range b.record.Entries {
		if e := &b.record.Entries[i]; e.State == Bound {
			e.State, e.Address = Deferred, 0
		}
	}
	b.findUses()
	if err := b.apply(); err != nil {
		return nil, err
	}
	return b.parse(b.Bytes())
}

// open reads the module, and takes it back to how it was before it was ever bound.
func (b *binder) open() (err error) {
	if b.record.Strategy == kmod.StrategyLinkTime && !b.preparing {
		if build, _ := b.build(); build != b.record.Prepared || build == (kmod.Build{}) {
			return refuse("link-time", "Rebuild the module, or prepare it with strategy relink.",
				"its strategy is link-time, which binds it to one build of %s for good", b.record.Prepared.Release)
		}
	}
	if b.file, err = parseFile(b.module.Path, b.module.ELF()); err != nil {
		return err
	}
	if b.Find(infoSection) == 0 || b.Find(thisModuleSection) == 0 {
		return b.Errorf("has no %s section", infoSection)
	}
	if b.hasPackedVersions() {
		return refuse("version-records", "", "its %s is not a table of 64-byte records with one for module_layout", versionsSection)
	}
	if err := b.unbind(b.record); err != nil {
		return err
	}
	if b.preparing {
		b.addUsage()
	}
	if b.machine != nil {
		b.machine.adapt(b.file)
	}
	b.findUses()
	b.early = sync.OnceValue(b.earlyImports)
	return nil
}

func (b *binder) findUses() {
	b.uses = map[uint32][]reference{}
	for _, e := range b.record.Entries {
		b.uses[b.Globals[e.Name]] = nil
	}
	for r := range b.References() {
		if uses, ok := b.uses[r.Symbol]; ok {
			b.uses[r.Symbol] = append(uses, r)
		}
	}
}

// addCRCs gives the kernel the CRCs of some entries, and returns the names of all.
func (b *binder) addCRCs(wanted func(*entry) bool) map[string]bool {
	names := map[string]bool{}
	var rows []row
	for i := range b.record.Entries {
		e := &b.record.Entries[i]
		names[e.Name] = true
		if e.CRC != nil && wanted(e) {
			rows = append(rows, row{e.Name, uint64(*e.CRC)})
		}
	}
	b.editVersions(nil, rows...)
	return names
}

// apply makes the file what the entries' states say.
func (b *binder) apply() error {
	b.addCRCs(func(e *entry) bool { return e.State == Linked })
	var anchor *kmod.Symbol
	if !b.live && slices.ContainsFunc(b.record.Entries, func(e entry) bool { return e.State == Bound }) {
		var err error
		if anchor, err = b.findAnchor(); err != nil {
			return err
		}
		if err := b.guard(anchor.Name); err != nil {
			return err
		}
	}
	placeOf := b.placer()
	for i := range b.record.Entries {
		e := &b.record.Entries[i]
		if e.State != Bound && e.State != Null {
			continue
		}
		index := b.Define(e.Name, object.SectionAbsolute, e.Address)
		to := pointer{symbol: index}
		if anchor != nil && !isOffset(e.Address) {
			to = pointer{b.Global(anchor.Name), int64(e.Address - anchor.Address)}
		}
		address := to
		if e.tested && e.State == Bound { // in case the code goes on to call what it has tested
			address = pointer{symbol: b.addCode(".landing", stubSection, "tenon_to_"+e.Name, map[string]pointer{"target": to})}
		}
		for _, r := range b.uses[index] {
			e.Sites = append(e.Sites, site{placeOf(r), r.Addend})
			if e.tested && b.takesAddress(r) {
				r.Symbol, r.Addend = address.symbol, r.Addend+address.offset
			} else {
				r.Symbol, r.Addend = to.symbol, r.Addend+to.offset
			}
		}
	}
	return b.addRecord(b.record)
}

// findAnchor returns the export that distances are measured from. It is printk, which
// the guard needs anyway, and which even a map of functions only has.
func (b *binder) findAnchor() (*kmod.Symbol, error) {
	symbols, err := b.symbolMap()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"_printk", "printk"} {
		if found := symbols.Lookup(name); len(found) == 1 && !isOffset(found[0].Address) {
			return &found[0], nil
		}
	}
	return nil, refuse("no-guard", "", "the kernel's symbol map has no address for printk, which others are measured from")
}

func (b *binder) guard(printk string) error {
	build, err := b.build()
	if err != nil || build.Version == "" {
		return text.ErrorIn(b.name,
			"the guard needs the kernel's version string, which is %w without its image or headers",
			kmod.ErrUnavailable)
	}
	if b.usesCFI() {
		return refuse("no-guard", "Use exported symbols only.", "it was compiled with Clang's CFI, under which the kernel could not call the guard")
	}
	for _, name := range []string{namespaceSymbol, printk} {
		export, err := b.export(name)
		if err != nil {
			return err
		}
		index := b.Globals[name]
		if _, flexible := b.uses[index]; export == nil || flexible || b.Home(index) != nil {
			return refuse("no-guard", "", "the guard needs %s, which the kernel must export, and the module neither define nor declare weak", name)
		}
		if index == 0 { // otherwise the module's own CRC stands
			b.editVersions(nil, row{name, uint64(export.CRC)})
		}
	}
	init := b.entryPoint("init_module")
	if init == nil {
		types, err := b.types()
		if err != nil {
			return err
		}
		initAt, _ := strconv.ParseUint(types.lookup("->init"), 10, 32)
		exitAt, _ := strconv.ParseUint(types.lookup("->exit"), 10, 32)
		if initAt == 0 {
			return refuse("no-guard", "Give the module an init function.", "it has no init function for the guard to precede, and the kernel no BTF that says how to add one")
		}
		init = b.addEntryPoints(initAt, exitAt)
	}
	b.addGuard(build, init, printk)
	return nil
}

// usesCFI asks the kernel too, since not every machine's modules show it by their symbols.
func (b *binder) usesCFI() bool {
	symbols, err := b.symbolMap()
	return err == nil && symbols.Lookup("report_cfi_failure") != nil ||
		slices.ContainsFunc(b.Symbols, func(s object.EditedSymbol) bool { return strings.HasPrefix(s.Name, "__cfi_") })
}

// write returns the module as it now is, and the kernel's verdict.
func (b *binder) write(quick bool) (*kmod.Module, kmod.Verdict, error) {
	m, err := b.parse(b.Bytes())
	if err != nil {
		return nil, kmod.Verdict{}, err
	}
	verdict, err := b.judge(m, quick)
	return m, verdict, err
}

// finish returns the module if the kernel will take it.
func (b *binder) finish() (*kmod.Module, error) {
	// Split BTF suits one build only, unless it comes with the types that it builds on.
	if build, _ := b.build(); b.options.DropBTF && b.Find(".BTF.base") == 0 && !b.isFrom(build) {
		b.Remove(".BTF")
	}
	m, verdict, err := b.write(false)
	isBTF := func(p kmod.Problem) bool { return p.Kind == kmod.KindBTFMismatch }
	if b.options.DropBTF && slices.ContainsFunc(slices.Concat(verdict.Problems, verdict.Warnings), isBTF) {
		b.Remove(".BTF")
		m, verdict, err = b.write(false)
	}
	if err != nil {
		return nil, err
	}
	return m, b.misfit(slices.DeleteFunc(verdict.Problems, func(p kmod.Problem) bool { return slices.Contains(b.waived, p.Kind) }))
}

// isFrom is true unless the module is known to come from another build.
func (b *binder) isFrom(build kmod.Build) bool {
	prepared := b.record.Prepared
	return build == (kmod.Build{}) || build.Release == b.module.Release() && (prepared.Version == "" || prepared == build)
}
