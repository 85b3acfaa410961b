package relink

import (
	"errors"
	"slices"
	"sync"

	"tenon/kmod"
	"tenon/kmod/internal/kernel"
)

// A target is a kernel to bind for, known by its files or by what it shows while it runs.
type target struct {
	name  string
	build func() (kmod.Build, error)
	// export returns nil if nothing exports the name.
	export    func(name string) (*kmod.Export, error)
	symbolMap func() (*kmod.SymbolMap, error)
	// live is set if those addresses are the ones in use, which need no anchor or guard.
	live bool
	// types is empty without BTF.
	types  func() (typeIndex, error)
	config configLookup
	// hasLanding reports whether a function is sure to start with what IBT or BTI asks for.
	hasLanding func(e *entry, address uint64) (bool, error)
	judge      func(m *kmod.Module, quick bool) (kmod.Verdict, error)
	// waived are the kinds of problem that are no reason to refuse.
	waived        []kmod.Kind
	signatureHash func() string
}

func newTarget(m *kmod.Module, k *kmod.Kernel, options Options) *target {
	siblings := slices.DeleteFunc(slices.Clone(options.Siblings), func(s *kmod.Module) bool { return s.Name == m.Name })
	landings := sync.OnceValues(func() ([]byte, error) {
		return optional(kernel.Of(k).Derive("landings-v2", deriveLandings))
	})
	return &target{
		name: k.Name, build: k.Build, symbolMap: k.Symbols, config: k.Config,
		waived: []kmod.Kind{kmod.KindUnsigned},
		export: func(name string) (*kmod.Export, error) {
			if e := exportAmong(siblings, name); e != nil {
				return e, nil
			}
			return k.Export(name)
		},
		types: sync.OnceValues(func() (typeIndex, error) {
			return optional(kernel.Of(k).Derive("prototypes-v3", deriveTypes))
		}),
		hasLanding: func(_ *entry, address uint64) (bool, error) {
			table, err := landings()
			return hasLanding(table, address), err
		},
		judge: func(m *kmod.Module, quick bool) (kmod.Verdict, error) {
			verdicts, err := k.Check([]*kmod.Module{m}, kmod.Options{
				Quick: quick, Loaded: siblings, StableABI: options.StableABI, IgnoreFolders: options.IgnoreFolders,
				BuiltFor: options.BuiltFor, Vouched: options.Vouched,
			})
			if err != nil {
				return kmod.Verdict{}, err
			}
			return verdicts[0], nil
		},
		signatureHash: func() string {
			name, _ := k.Config("CONFIG_MODULE_SIG_HASH") // without a config, the default will do
			return name
		},
	}
}

func exportAmong(modules []*kmod.Module, name string) *kmod.Export {
	for _, m := range modules {
		if i := slices.IndexFunc(m.Exports, func(e kmod.Export) bool { return e.Name == name }); i >= 0 {
			return &m.Exports[i]
		}
	}
	return nil
}

// optional takes a kernel's lack of an image for an empty answer.
func optional(data []byte, err error) ([]byte, error) {
	if errors.Is(err, kmod.ErrUnavailable) {
		return nil, nil
	}
	return data, err
}
