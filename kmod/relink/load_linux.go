package relink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
)

// Load binds a module for the running kernel and loads it, with parameters such as
// "debug=1". Like insmod, it loads no dependencies, and takes a module that is not
// prepared as it is, unless it would misread the kernel's data. It uses the kernel's
// installed files if they are of the running build, and otherwise /proc/kallsyms and /sys/kernel/btf.
//
// The error matches ErrMisfit if the module cannot be bound, or the kernel finds fault
// with it. An error from the kernel also matches its syscall.Errno.
func Load(m *kmod.Module, parameters []string, options Options) error {
	r, err := readRecord(m)
	if err != nil {
		return err
	}
	var uts unix.Utsname
	if err := unix.Uname(&uts); err != nil {
		return err
	}
	build := kmod.Build{Release: unix.ByteSliceToString(uts.Release[:]), Version: unix.ByteSliceToString(uts.Version[:])}
	b := &binder{module: m, record: r, options: options}
	if k := installed(build); k != nil {
		b.target = newTarget(m, k, options)
		b.waived = append(b.waived, "missing-symbol") // a module that is loaded need not be installed
		b.findUsage(kernel.Of(k))
	} else {
		b.target = liveTarget(build, r, options.Vouched)
		b.findUsage(&kernel.Kernel{Home: "/"})
	}
	switch {
	case r == nil:
		err = b.checkLayouts()
	case m.Bound == build && b.live:
		err = cmp.Or(b.recheck(), b.checkLayouts())
	default:
		m, err = b.bind()
	}
	if err != nil {
		return err
	}
	file, err := b.signed(m)
	if err != nil {
		return err
	}
	if err := unix.InitModule(file, joinParameters(parameters)); err != nil {
		return b.explain(file, err)
	}
	return nil
}

// recheck refuses a module that needs no binding, if a laxer tenon bound what it should not.
func (b *binder) recheck() error {
	if err := b.open(); err != nil {
		return b.asMisfit(err)
	}
	var problems []kmod.Problem
	for _, e := range b.record.Entries {
		if e.State != Bound || b.machine == nil {
			continue
		}
		if r := b.checkEarly(&e); r != nil {
			r.Symbol = e.Name
			problems = append(problems, r.Problem)
		}
	}
	return b.misfit(problems)
}

// joinParameters quotes the values that the kernel would otherwise split.
func joinParameters(parameters []string) string {
	words := slices.Clone(parameters)
	for i, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok && strings.ContainsAny(value, " \t\n") && !strings.Contains(value, `"`) {
			words[i] = name + `="` + value + `"`
		}
	}
	return strings.Join(words, " ")
}

func (b *binder) explain(file []byte, cause error) error {
	path := text.Printable(b.module.Path)
	if errors.Is(cause, unix.EEXIST) {
		return fmt.Errorf("%s: %s is loaded already: %w", path, text.Printable(b.module.Name), cause)
	}
	if !slices.Contains([]error{unix.ENOEXEC, unix.ENOENT, unix.EINVAL, unix.EKEYREJECTED, unix.EBADMSG}, cause) {
		return fmt.Errorf("%s: cannot load it: %w", path, cause)
	}
	var verdict kmod.Verdict
	if m, err := kmod.ParseModule(b.module.Path, file); err == nil {
		verdict, _ = b.judge(m, false) // it only adds to the message
	}
	if len(verdict.Problems) == 0 {
		verdict.Problems = []kmod.Problem{{Kind: "refused", Message: "the kernel refused it: " + cause.Error(), Advice: "See dmesg for the reason."}}
	}
	return &MisfitError{Module: b.module.Path, Kernel: b.name, Problems: verdict.Problems, cause: cause}
}

// installed returns the files of a build, or nil if they are not at hand.
func installed(build kmod.Build) *kmod.Kernel {
	root, err := kmod.OpenRoot("/")
	if err != nil {
		return nil
	}
	k, err := root.Kernel(build.Release)
	if err != nil {
		return nil
	}
	if found, _ := k.Build(); found != build {
		return nil
	}
	if _, err := k.Symbols(); err != nil {
		return nil
	}
	return k
}
