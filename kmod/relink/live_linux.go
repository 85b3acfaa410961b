package relink

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/kmod"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/usage"
)

// liveTarget is the running kernel by itself. It shows no CRCs, licences or namespaces,
// so every export is left to its loader.
func liveTarget(build kmod.Build, r *record, vouched []string) *target {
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
		config:        func(string) (string, error) { return "", kmod.ErrUnavailable },
		hasLanding:    func(e *entry, _ uint64) (bool, error) { return e.Callable && r.Prepared == build, nil },
		judge:         func(m *kmod.Module, _ bool) (kmod.Verdict, error) { return judgeLive(m, vouched) },
		signatureHash: func() string { return "" },
	}
}

// judgeLive finds only the layouts that have changed.
func judgeLive(m *kmod.Module, vouched []string) (verdict kmod.Verdict, err error) {
	sets := map[string]*types.Set{}
	typesOf := func(owner string) *types.Set {
		if _, tried := sets[owner]; !tried {
			data, _ := os.ReadFile("/sys/kernel/btf/" + filepath.Base(cmp.Or(owner, kmod.Vmlinux)))
			sets[owner], _ = types.Load(data, owner, sets[""])
		}
		return sets[owner]
	}
	record := usage.Recorded(ko.Of(m))
	if record == nil || typesOf("") == nil {
		return verdict, nil
	}
	changes, err := record.Compare(typesOf)
	for _, c := range changes {
		if !c.IsAmong(vouched) {
			verdict.Problems = append(verdict.Problems, kmod.Problem{Kind: kmod.KindLayoutChanged, Type: c.Type,
				Moves: c.Moves, Message: c.String(), Advice: "Rebuild the module against the running kernel."})
		}
	}
	return verdict, err
}
