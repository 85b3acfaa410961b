package relink

import (
	"debug/elf"
	"slices"

	"tenon/internal/object"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/usage"
)

// builtFor returns the kernel that a module was built for, or nil. Near is one of its system.
func builtFor(m *kmod.Module, near *kernel.Kernel, options Options) *kernel.Kernel {
	switch {
	case options.BuiltFor != nil:
		return kernel.Of(options.BuiltFor)
	case near.Release == m.Release():
		return near
	}
	return near.Beside(m.Release())
}

// findUsage notes the kernel's types that the module relies on, so that each verdict checks them.
// They are unknown without a record in the module, or the BTF of the kernel that it was built for.
func (b *binder) findUsage(near *kernel.Kernel) {
	var bound []string
	for i := 0; b.record != nil && i < len(b.record.Entries); i++ {
		if e := &b.record.Entries[i]; !e.Exported {
			bound = append(bound, e.Name)
		}
	}
	b.usage = usage.For(ko.Of(b.module), builtFor(b.module, near, b.options), bound)
}

// addUsage lets the check outlast the module's debug information, and that kernel.
func (b *binder) addUsage() {
	if b.usage != nil {
		header := object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Align: 1}
		b.Add(&section{Name: ko.UsageSection, Data: b.usage, Section: header})
	}
}

// parse reads a form of the module, which has the same usage.
func (b *binder) parse(data []byte) (*kmod.Module, error) {
	m, err := kmod.ParseModule(b.module.Path, data)
	if err == nil {
		ko.Of(m).Attach(b.usage)
	}
	return m, err
}

// checkLayouts is for a module that is not being bound, and leaves all else to the kernel.
func (b *binder) checkLayouts() error {
	m, err := b.parse(b.module.Bytes())
	if err != nil {
		return err
	}
	verdict, err := b.judge(m, false)
	if err != nil {
		return err
	}
	isOther := func(p kmod.Problem) bool { return p.Kind != kmod.KindLayoutChanged }
	return b.misfit(slices.DeleteFunc(verdict.Problems, isOther))
}
