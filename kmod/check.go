package kmod

import (
	"cmp"
	"crypto/x509"
	"sync"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/vmlinux"
)

// Options vary a check. The zero value makes every check, on a set.
type Options struct {
	// Each judges every module alone. Otherwise the modules are a set: their exports
	// serve each other, they replace installed modules of the same name, and a
	// failure passes to the modules that depend on it.
	Each bool
	// Quick leaves out the checks that read the whole file: signature, relocations,
	// BTF, layout and sections. It gives no causes either.
	Quick bool
	// Strict makes the answer "cannot tell" if any check is left unchecked.
	Strict bool
	// Certificates are trusted beside the kernel's own.
	Certificates []*x509.Certificate
	// EnforceSignatures is as module.sig_enforce=1.
	EnforceSignatures bool
	// Cmdline holds kernel parameters: module.sig_enforce, lockdown and
	// module_blacklist count.
	Cmdline string
	// StableABI replaces the list that the kernel came with.
	StableABI *StableABI
	// RequireStable makes an import outside that list a problem.
	RequireStable bool
	// IgnoreFolders names folders of the kernel's, such as "weak-updates", whose
	// modules are taken as absent. It may name single files too, as "extra/foo.ko".
	IgnoreFolders []string
	// Loaded are modules taken as loaded already: their exports serve a set, and they
	// are not judged.
	Loaded []*Module
	// BuiltFor is the kernel that the modules were built for. The default is the one that
	// their vermagic names, if it is checked too or is installed under the same root.
	BuiltFor *Kernel
	// Vouched names types, as "pci_dev" or "struct pci_dev", whose changes only warn.
	Vouched []string
	// Progress is called after each file that CheckFiles has read, by one goroutine
	// at a time.
	Progress func(done, total int)
}

// Check returns a verdict for each module, in the same order. An error means that
// the kernel's own files could not be read.
func (k *Kernel) Check(modules []*Module, options Options) ([]Verdict, error) {
	t := newTarget(k, &options, newBuilders(&options, k))
	files := filesOf(modules)
	verdicts := make([]Verdict, len(modules))
	parallel.For(len(modules), func(i int) { t.examine(&verdicts[i], files[i], files[i].Contents) })
	open := func(i int) (*ko.Module, error) { return files[i], nil }
	if err := t.judge(files, verdicts, open); err != nil {
		return nil, err
	}
	t.explainAll(files, verdicts)
	if err := t.Damage(); err != nil {
		return nil, err
	}
	return verdicts, nil
}

// A target is a kernel as it runs under some options.
type target struct {
	*kernel.Kernel
	*Options
	builders   *builders
	policy     func() policy
	keys       func() keyrings
	modprobe   func() modprobe
	protection func() *vmlinux.Protection
	rebuild    string // the usual advice

	// load sets these.
	loaded  sync.Once
	loadErr error
	exports *ko.Table
	traits  vmlinux.Profile
	list    *StableABI
}

func newTarget(k *Kernel, options *Options, builders *builders) *target {
	t := &target{Kernel: kernel.Of(k), Options: options, builders: builders}
	t.rebuild = "Rebuild the module against " + t.Label() + "."
	t.policy = sync.OnceValue(t.readPolicy)
	t.keys = sync.OnceValue(t.readKeys)
	t.modprobe = sync.OnceValue(t.readModprobe)
	t.protection = sync.OnceValue(t.readProtection)
	return t
}

func (t *target) newVerdict(path string) Verdict {
	return Verdict{Module: path, Kernel: t.Name, Problems: []Problem{}, Warnings: []Problem{}, Unchecked: []string{}}
}

func (t *target) unreadable(file ModuleFile) Verdict {
	v := t.newVerdict(file.Path)
	v.Err = file.Err
	v.refuse(stageUnpack, "", Problem{Kind: KindUnreadable, Message: text.Printablef("%v", file.Err)})
	return v
}

// examine starts a verdict with the checks that need the module's file, whose
// sections c.load reads. They may come in any order, since each problem has its stage.
func (t *target) examine(v *Verdict, m *ko.Module, c *ko.Contents) {
	*v = t.newVerdict(m.Path)
	if t.Quick {
		v.Unchecked = []string{"signature", "relocations", "btf", "layout", "sections"}
	} else {
		t.checkSignature(v, c)
	}
	if m.Damage != nil {
		return
	}
	if t.Quick {
		t.checkName(v, m, m.Name)
		return
	}
	t.checkName(v, m, t.nameInStruct(m, c))
	t.checkSections(v, m, c)
	t.checkRelocations(v, c)
	t.checkBTF(v, m, c)
}

// judge completes the verdicts. A module is nil if it could not be read, and open returns
// one with its contents.
func (t *target) judge(modules []*ko.Module, verdicts []Verdict, open func(i int) (*ko.Module, error)) error {
	t.load()
	if t.loadErr != nil {
		return t.loadErr
	}
	if err := newSet(t, modules, verdicts).judgeAll(); err != nil {
		return err
	}
	if !t.Quick {
		t.judgeTypes(modules, verdicts, open)
	}
	for i := range verdicts {
		if t.Strict && modules[i] != nil {
			verdicts[i].doubtUnchecked()
			verdicts[i].conclude()
		}
	}
	return nil
}

func (t *target) judgeTypes(modules []*ko.Module, verdicts []Verdict, open func(i int) (*ko.Module, error)) {
	cached := len(modules) <= mostCached
	parallel.For(len(modules), func(i int) {
		if modules[i] != nil {
			t.checkTypes(&verdicts[i], modules[i], func() (*ko.Module, error) { return open(i) }, cached)
		}
	})
}

// load reads what every verdict needs to know of the kernel.
func (t *target) load() { t.loaded.Do(func() { t.loadErr = t.readKernel() }) }

func (t *target) readKernel() error {
	var errs [4]error
	t.exports, errs[0] = t.Table()
	_, errs[1] = t.Config()
	t.traits, errs[2] = t.Profile()
	t.list = t.Options.StableABI
	if t.list == nil {
		t.list, errs[3] = newStableABI(t.Kernel.StableABI())
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	if t.RequireStable && t.list == nil {
		return t.Lacks("a stable ABI list")
	}
	return nil
}
