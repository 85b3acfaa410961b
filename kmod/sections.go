package kmod

import (
	"cmp"
	"debug/elf"
	"math/bits"
	"slices"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// checkSections makes the checks of a module's structure that need the whole file.
func (t *target) checkSections(v *Verdict, m *ko.Module, c *ko.Contents) {
	t.checkSectionHeaders(v, c)
	t.checkOverlaps(v, c)
	t.checkSymbolNames(v, c)
	t.checkMemory(v, c)
	t.checkEntryPoints(v, c)
	t.checkSysfs(v, c)
	if name := c.BrokenTable(); name != "" && t.IsAtLeast("5.10") {
		v.malformed(no, stageExports, "a pointer in %s is missing or leads astray", name)
	}
	if len(m.Exports) > 0 && c.Loaded("__kflagstab") == nil && t.Has(vmlinux.ExportFlags) == yes {
		v.refuse(stageTables, ENOEXEC, Problem{Kind: KindBadELF, Message: "its exports have no flags",
			Advice: t.rebuild})
	}
	if c.Loaded(".ctors") != nil && c.Loaded(".init_array") != nil {
		v.refuseIf(t.Has(vmlinux.Constructors), stageTables, EINVAL, Problem{Kind: KindBadELF,
			Message: "it has both .ctors and .init_array", Advice: "Build all of the module with one compiler."})
	}
	t.warnOfMitigations(v, m, c)
}

const copyAgain = "Build or copy the module again."

// malformed is for damage that a kernel refuses if it checks, and otherwise follows wherever it leads.
func (v *Verdict) malformed(checked verity.Verity, s stage, format string, args ...any) {
	p := Problem{Kind: KindBadELF, Message: text.Printablef(format, args...), Advice: copyAgain}
	if checked == yes {
		v.refuse(s, ENOEXEC, p)
		return
	}
	p.Message += "; the kernel may not notice, and may crash"
	p.derails = true
	v.doubt(s, p)
}

// writtenSections are those that the kernel writes to after it has set their rights.
var writtenSections = []string{ko.StructSection, ".data", ".bss", "__dyndbg", "__tracepoints", "_ftrace_events"}

func (t *target) checkSectionHeaders(v *Verdict, c *ko.Contents) {
	counts := map[string]int{}
	for i := range c.Sections {
		s := &c.Sections[i]
		name := c.SectionName(s)
		if name == ko.InfoSection || name == ko.StructSection {
			counts[name]++
		}
		if s.Type == elf.SHT_SYMTAB {
			counts["symbol table"]++
		}
		if uint64(s.NameOffset) >= c.Sections[c.SectionNames].Size {
			v.malformed(t.Has(vmlinux.AllSectionNames).And(verity.Of(s.Type != elf.SHT_NULL)), stageFormat,
				"section %d has no name", i)
		}
		if name == ko.StructSection && s.Type == elf.SHT_NOBITS {
			v.malformed(t.Has(vmlinux.UniqueSections), stageFormat, "its struct module has no contents")
		}
		if s.IsRelocs() && s.Size > 0 && c.HoldsSymbols(c.SectionAt(s.Info)) {
			v.malformed(no, stageRelocations, "section %s relocates its symbols", name)
		}
		if !c.IsLoaded(s) {
			continue
		}
		if bits.OnesCount64(s.Align) > 1 {
			v.malformed(no, stageSections, "section %s is aligned to %d", name, s.Align)
		}
		if s.Type == elf.SHT_NULL {
			v.malformed(no, stageSections, "section %s has no type", name)
		}
		if s.Flags&elf.SHF_WRITE == 0 && slices.Contains(writtenSections, name) {
			v.malformed(no, stageSections, "section %s is not writable", name)
		}
	}
	for _, name := range []string{ko.InfoSection, ko.StructSection, "symbol table"} {
		if counts[name] > 1 {
			v.refuseIf(t.Has(vmlinux.UniqueSections), stageFormat, ENOEXEC, Problem{Kind: KindBadELF,
				Message: "it has more than one " + name, Advice: copyAgain})
		}
	}
}

// checkOverlaps looks at the sections that the loader reads. It writes into some of them as it goes.
func (t *target) checkOverlaps(v *Verdict, c *ko.Contents) {
	used := c.Used()
	slices.SortFunc(used, func(a, b *object.Section) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 1; i < len(used); i++ {
		if used[i-1].Offset+used[i-1].Size > used[i].Offset {
			v.malformed(no, stageSections, "sections %s and %s overlap", c.SectionName(used[i-1]),
				c.SectionName(used[i]))
			return
		}
	}
}

func (t *target) checkSymbolNames(v *Verdict, c *ko.Contents) {
	names := c.Symtab.Names
	var s object.Symbol
	for i := range c.Symtab.Len() {
		c.Symtab.Read(i, &s)
		if uint64(s.NameOffset) >= uint64(len(names)) {
			v.malformed(t.Has(vmlinux.SymbolNames), stageFormat, "symbol %d has no name", i)
			return
		}
	}
	if len(names) == 0 || names[len(names)-1] != 0 {
		v.malformed(t.Has(vmlinux.SymbolNames), stageFormat, "the names of its symbols have no end")
	} else if names[0] != 0 {
		v.refuseIf(t.Has(vmlinux.SymbolNames), stageFormat, ENOEXEC, Problem{Kind: KindBadELF,
			Message: "the names of its symbols do not start with an empty one", Advice: copyAgain})
	}
}

// checkMemory compares a module's needs with the room that the kernel keeps for all modules together.
func (t *target) checkMemory(v *Verdict, c *ko.Contents) {
	const perCPURoom, profilingRoom, page, surelyFits = 8 << 10, 64 << 10, 4 << 10, 256 << 20
	total := uint64(0)
	for i := range c.Sections {
		if s := &c.Sections[i]; c.IsLoaded(s) {
			total += min(s.Size, surelyFits) + min(s.Align, surelyFits)
		}
	}
	if total >= surelyFits {
		v.doubt(stageSections, Problem{Kind: KindTooLarge, Advice: "Allocate the memory when the module runs.",
			Message: "it takes 256 MiB or more, which the machine may not have for modules"})
	}
	perCPU := c.Loaded(ko.PerCPUSection)
	if perCPU == nil || perCPU.Size == 0 || t.Option("CONFIG_SMP") == no {
		return
	}
	p := Problem{Kind: KindTooLarge, Advice: "Allocate the per-CPU data with alloc_percpu.",
		Message: text.Printablef("it has %d bytes of per-CPU data, and all modules together get 8192", perCPU.Size)}
	// PowerPC keeps no room apart, and some releases keep more for the profiling of allocations.
	roomier := c.Machine == elf.EM_PPC64 || t.Option("CONFIG_MEM_ALLOC_PROFILING") == yes
	switch padding := min(max(perCPU.Align, 4), page) - 4; {
	case perCPU.Size > profilingRoom, perCPU.Size > perCPURoom && !roomier:
		v.refuse(stageMemory, ENOMEM, p)
	case perCPU.Size+padding > perCPURoom:
		v.doubt(stageMemory, p)
	case bits.OnesCount64(perCPU.Align) > 1:
		v.malformed(no, stageMemory, "its per-CPU data is aligned to %d", perCPU.Align)
	}
}

// checkEntryPoints finds a struct module that was compiled with other options than the kernel's, even
// if it has the same size: its pointers to init and exit then lie in other members.
func (t *target) checkEntryPoints(v *Verdict, c *ko.Contents) {
	facts, err := t.Facts()
	if err != nil || facts.ModuleMembers == nil {
		if profile, _ := t.Profile(); profile.StructSize != 0 {
			v.skip("struct-module-members")
		}
		return
	}
	for _, offset := range c.StructPointers() {
		member := facts.ModuleMembers.At(offset)
		if member.Name == "arch" || member.Offset == offset && (member.Name == "init" || member.Name == "exit") {
			continue
		}
		p := Problem{Kind: KindStructModuleLayout,
			Message: text.Printablef("its struct module has a pointer at %#x, where the kernel's has %s",
				offset, cmp.Or(member.Name, "nothing")),
			Advice: t.rebuild + " Take care that no flag or header changes a CONFIG_ option."}
		// The loader has filled these in by the time that it relocates.
		filled := slices.Contains([]string{"list", "source_list", "target_list"}, member.Name)
		if filled && c.Machine == elf.EM_X86_64 && t.Has(vmlinux.ZeroTargets) == yes {
			v.refuse(stageRelocations, ENOEXEC, p)
		} else {
			v.doubt(stageRelocations, p)
		}
	}
}

// checkSysfs follows the making of the module's folder in /sys/module, where no name may be taken.
func (t *target) checkSysfs(v *Verdict, c *ko.Contents) {
	if t.Option("CONFIG_SYSFS") == no {
		return
	}
	if name := firstRepeat(c.ShownParameters()); name != "" {
		v.refuse(stageSysfs, EEXIST, Problem{Kind: KindDuplicateName, Advice: "Rename one of them.",
			Message: text.Printablef("it has two parameters named %s", name)})
	}
	var names []string
	for i := range c.Sections {
		s := &c.Sections[i]
		kept := c.IsLoaded(s) || c.HoldsSymbols(s)
		if kept && s.Size > 0 {
			names = append(names, "'"+c.SectionName(s)+"'")
		}
	}
	if name := firstRepeat(names); name != "" && t.Option("CONFIG_KALLSYMS") != no {
		p := Problem{Kind: KindDuplicateName, Advice: "Link the module with the kernel's own script.",
			Message: text.Printablef("it has two sections named %s, which Linux refuses from 6.12 on", name)}
		if t.IsAtLeast("6.12") && t.Option("CONFIG_KALLSYMS") == yes {
			v.refuse(stageSysfs, EEXIST, p)
		} else { // the rule has no message, so nothing shows whether an older kernel has taken it over
			v.doubt(stageSysfs, p)
		}
	}
}

func firstRepeat(names []string) string {
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return names[i]
		}
	}
	return ""
}

// nameInStruct returns the name that counts in sysfs, if the kernel's types say where that is.
func (t *target) nameInStruct(m *ko.Module, c *ko.Contents) string {
	facts, err := t.Facts()
	if err != nil {
		return m.Name
	}
	i := slices.IndexFunc(facts.ModuleMembers, func(member vmlinux.Member) bool { return member.Name == "name" })
	if i < 0 {
		return m.Name
	}
	return c.StructText(facts.ModuleMembers[i].Offset)
}

// checkName refuses the name of built-in code that has a folder in /sys/module. A version always
// gives it one, and so may its parameters or its driver.
func (t *target) checkName(v *Verdict, m *ko.Module, name string) {
	versioned, builtIn := t.BuiltIn()[name]
	p := Problem{Kind: KindBuiltIn, Message: text.Printablef("%s is built into the kernel", name),
		Advice: "Use the built-in driver, or rename the module."}
	switch {
	case name == "":
		v.malformed(no, stageSysfs, "its struct module has no name")
	case versioned && t.Option("CONFIG_SYSFS") != no:
		v.refuse(stageSysfs, EINVAL, p)
	case builtIn && (!m.Marks.InTree || m.Release() != t.Release): // its own tree has such namesakes
		p.Message += ", which may hold the name"
		v.doubt(stageSysfs, p)
	case t.BuiltIn() == nil:
		v.skip("built-in")
	}
}

// warnOfMitigations warns of x86-64 code that lacks the kernel's defences. The loader takes it.
func (t *target) warnOfMitigations(v *Verdict, m *ko.Module, c *ko.Contents) {
	if c.Machine != elf.EM_X86_64 {
		return
	}
	const endbr64, ret = "\xf3\x0f\x1e\xfa", 0xc3
	thunked := slices.ContainsFunc(m.Imports, func(i Import) bool { return i.Name == "__x86_return_thunk" })
	wantsThunks := t.Option("CONFIG_RETHUNK") == yes || t.Option("CONFIG_MITIGATION_RETHUNK") == yes
	bare, unmarked := false, false
	for name, code := range c.Functions() {
		const call, jump = 0xe8, 0xe9
		endsInBranch := len(code) >= 5 && (code[len(code)-5] == call || code[len(code)-5] == jump)
		bare = bare || code[len(code)-1] == ret && !endsInBranch
		bare = bare || len(code) > 1 && code[len(code)-2] == ret && code[len(code)-1] == 0xcc
		unmarked = unmarked || name == "init_module" && string(code[:min(len(code), 4)]) != endbr64
	}
	if bare && wantsThunks && !thunked {
		v.warn(Problem{Kind: KindNoReturnThunks,
			Message: "it was compiled without return thunks, unlike the kernel"})
	}
	if unmarked && t.Option("CONFIG_X86_KERNEL_IBT") == yes {
		v.warn(Problem{Kind: KindNoEndbr,
			Message: "it was compiled without ENDBR, so it will crash a processor that tracks indirect branches"})
	}
}
