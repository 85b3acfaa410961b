package relink

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/kmod"
)

// liveTarget is the running kernel by itself. It shows no CRCs, licences or namespaces,
// so every export is left to its loader.
func liveTarget(build kmod.Build, r *record) *target {
	const path = "/proc/kallsyms"
	lacking := func(what string) error {
		return fmt.Errorf("the image of the running kernel is not installed, and %s %s", path, what)
	}
	kallsyms := sync.OnceValues(func() (string, error) {
		data, err := os.ReadFile(path)
		if err == nil && !strings.Contains(object.View(data), " __ksymtab_") {
			err = lacking("does not tell exports from other symbols")
		}
		return object.View(data), err
	})
	symbols := sync.OnceValues(func() (*kmod.SymbolMap, error) {
		content, err := kallsyms()
		if err != nil {
			return nil, err
		}
		symbols, err := symlist.ParseMap(path, content)
		if err == nil && !slices.ContainsFunc(symbols.Symbols, func(s kmod.Symbol) bool { return s.Address != 0 }) {
			err = lacking("hides addresses from this user")
		}
		return symbols, err
	})
	return &target{
		name: build.Release, live: true, symbolMap: symbols,
		build: func() (kmod.Build, error) { return build, nil },
		export: func(name string) (*kmod.Export, error) {
			content, err := kallsyms()
			if strings.Contains(content, " __ksymtab_"+name+"\n") {
				return &kmod.Export{Name: name, Owner: kmod.Vmlinux}, nil
			}
			if strings.Contains(content, " __ksymtab_"+name+"\t") {
				return &kmod.Export{Name: name}, nil
			}
			return nil, err
		},
		types: sync.OnceValues(func() (typeIndex, error) {
			btf, err := os.ReadFile("/sys/kernel/btf/vmlinux")
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			return indexTypes(btf)
		}),
		callable: func(e *entry, _ uint64) (bool, error) {
			m, err := symbols()
			return err == nil && (!usesIBT(m) || e.Callable && r.Prepared == build), err
		},
		judge:         func(*kmod.Module, bool) (kmod.Verdict, error) { return kmod.Verdict{}, nil },
		signatureHash: func() string { return "" },
	}
}
