package kmod

import (
	"errors"
	"slices"
	"sync"

	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/usage"
	"tenon/kmod/internal/vmlinux"
)

// Move is a Member of a type that is no longer as it was. What says whether its "offset",
// "size" or "value" went from Old to New, or it was "removed". Member is "" for the type's size.
type Move = types.Move

// mostCached is the number of modules above which their results would only crowd the cache.
const mostCached = 64

// builders finds the kernels that modules were built for.
type builders struct {
	named *Kernel
	known []*kernel.Kernel
	found sync.Map // of func() *kernel.Kernel, by vermagic
}

func newBuilders(options *Options, kernels ...*Kernel) *builders {
	b := &builders{named: options.BuiltFor}
	for _, k := range kernels {
		b.known = append(b.known, kernel.Of(k))
	}
	return b
}

// of goes by the vermagic, among the kernels of the check and then those installed beside them.
func (b *builders) of(m *ko.Module) *kernel.Kernel {
	if b.named != nil {
		return kernel.Of(b.named)
	}
	find, _ := b.found.LoadOrStore(m.Vermagic, sync.OnceValue(func() *kernel.Kernel {
		for _, k := range b.known {
			if k.Release == m.Release() && k.Release != "" && mayRun(k, m) {
				return k
			}
		}
		return b.known[0].Beside(m.Release())
	}))
	return find.(func() *kernel.Kernel)()
}

// mayRun tells apart the kernels of several machines, which Ubuntu gives one release.
func mayRun(k *kernel.Kernel, m *ko.Module) bool {
	p, _ := k.Profile()
	return p.Machine == vmlinux.Machine{} || p.Machine == vmlinux.MachineOf(&m.Header)
}

// needsRebuild reports whether a verdict leaves no reason to look at types.
func (v *Verdict) needsRebuild() bool {
	fatal := []Kind{KindUnreadable, KindBadELF, KindWrongMachine, KindModuleLayout, KindCRCMismatch}
	return slices.ContainsFunc(v.Problems, func(p Problem) bool { return slices.Contains(fatal, p.Kind) })
}

// checkTypes holds back a module that would load, and then misread the kernel's data. The file
// is opened only if that takes it.
func (t *target) checkTypes(v *Verdict, m *ko.Module, open func() (*ko.Module, error), cached bool) {
	builtFor := t.builders.of(m)
	if builtFor == t.Kernel && !m.HasUsage || v.needsRebuild() {
		return
	}
	if builtFor == nil && !m.HasUsage {
		v.skip("layout")
		return
	}
	m, err := open()
	var changes []usage.Change
	if err == nil {
		changes, err = t.compareTypes(m, builtFor, cached)
	}
	switch {
	case errors.Is(err, usage.ErrRecord):
		v.refuse(stageTypes, "", Problem{Kind: KindLayoutChanged, Message: text.Printablef("%v", err),
			Advice: t.rebuild})
	case err != nil && builtFor != t.Kernel:
		v.skip("layout")
	}
	for _, c := range changes {
		p := Problem{Kind: KindLayoutChanged, Type: c.Type, Moves: c.Moves, Message: c.String()}
		switch {
		case c.IsAmong(t.Vouched):
			p.Message += "; you have vouched for it"
			v.warn(p)
		case t.vendorVouches(v, m):
			p.Message += "; the kernel's vendor vouches for all that the module imports"
			v.warn(p)
		default:
			p.Advice = t.rebuild
			v.refuse(stageTypes, "", p)
		}
	}
}

func (t *target) compareTypes(m *ko.Module, builtFor *kernel.Kernel, cached bool) ([]usage.Change, error) {
	record := usage.Recorded(m)
	if record == nil && cached {
		record = usage.For(m, builtFor, nil)
	} else if record == nil {
		record, _ = usage.Make(m, builtFor, nil)
	}
	switch {
	case record == nil:
		return nil, usage.ErrUnknown
	case cached:
		return record.CompareCached(t.Kernel)
	}
	return record.Compare(t.TypesOf)
}

// vendorVouches reports whether all that a module takes from the kernel is in its stable ABI. A
// vendor hides harmless changes from the CRCs on purpose.
func (t *target) vendorVouches(v *Verdict, m *ko.Module) bool {
	for _, class := range v.Classes {
		if class != Supported {
			return false
		}
	}
	return t.list != nil && m.Bound == Build{}
}
