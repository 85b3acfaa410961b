package relink

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"

	"tenon/internal/object"
	"tenon/kmod"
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
	types func() (typeIndex, error)
	// callable reports whether IBT is sure to let a function be called through a pointer.
	callable func(e *entry, address uint64) (bool, error)
	judge    func(m *kmod.Module, quick bool) (kmod.Verdict, error)
	// waived are the kinds of problem that are no reason to refuse.
	waived        []string
	signatureHash func() string
}

func newTarget(m *kmod.Module, k *kmod.Kernel, options Options) *target {
	siblings := slices.DeleteFunc(slices.Clone(options.Siblings), func(s *kmod.Module) bool { return s.Name == m.Name })
	landings := sync.OnceValues(func() ([]byte, error) { return optional(k.FromImage("landings-v1", deriveLandings)) })
	return &target{
		name: k.Name, build: k.Build, symbolMap: k.Symbols, waived: []string{"unsigned"},
		export: func(name string) (*kmod.Export, error) {
			if e := exportAmong(siblings, name); e != nil {
				return e, nil
			}
			return k.Export(name)
		},
		types: sync.OnceValues(func() (typeIndex, error) { return optional(k.FromImage("prototypes-v2", deriveTypes)) }),
		callable: func(_ *entry, address uint64) (bool, error) {
			table, err := landings()
			if len(table) > 0 || err != nil {
				return hasLanding(table, address), err
			}
			ibt, unknown := k.Config("CONFIG_X86_KERNEL_IBT")
			if unknown != nil {
				symbols, err := k.Symbols()
				return err == nil && !usesIBT(symbols), err
			}
			return ibt == "", nil
		},
		judge: func(m *kmod.Module, quick bool) (kmod.Verdict, error) {
			verdicts, err := k.Check([]*kmod.Module{m}, kmod.Options{
				Quick: quick, Loaded: siblings, StableABI: options.StableABI, IgnoreFolders: options.IgnoreFolders,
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

func usesIBT(symbols *kmod.SymbolMap) bool {
	return symbols.Lookup("__ibt_endbr_seal") != nil || symbols.Lookup("ibt_save") != nil
}

// deriveLandings lists the addresses where an indirect call may land, in ascending
// order after a zero: those of each endbr64 that the kernel does not seal as it boots.
// The list is empty for a kernel without IBT.
func deriveLandings(image []byte) ([]byte, error) {
	f, err := object.Parse("vmlinux", image)
	if err != nil {
		return nil, err
	}
	seals, code := f.Section(".ibt_endbr_seal"), f.Section(".text")
	if seals == nil || code == nil {
		return nil, nil
	}
	sealed := map[uint64]bool{}
	for at, data := uint64(0), f.Bytes(seals); at+4 <= uint64(len(data)); at += 4 {
		sealed[seals.Addr+at+uint64(int32(f.Uint32(data[at:])))] = true
	}
	endbr := pieces().contents(".landing")[:4]
	table := make([]byte, 8)
	for at, data := 0, f.Bytes(code); ; at += len(endbr) {
		distance := bytes.Index(data[at:], endbr)
		if distance < 0 {
			return table, nil
		}
		if at += distance; !sealed[code.Addr+uint64(at)] {
			table = binary.LittleEndian.AppendUint64(table, code.Addr+uint64(at))
		}
	}
}

func hasLanding(table []byte, address uint64) bool {
	at := func(i int) uint64 { return binary.LittleEndian.Uint64(table[8*i:]) }
	i := sort.Search(len(table)/8, func(i int) bool { return at(i) >= address })
	return i < len(table)/8 && at(i) == address
}

// A typeIndex has a line of a name, a tab and a value for each function, whose value is
// its prototype, and for each member of struct module, named as in "->init", whose value
// is its offset. The lines are sorted, so that it is searched as the cache has it.
type typeIndex []byte

func deriveTypes(image []byte) ([]byte, error) {
	f, err := object.Parse("vmlinux", image)
	if err != nil {
		return nil, err
	}
	return indexTypes(f.Bytes(f.Section(".BTF")))
}

func indexTypes(btf []byte) (typeIndex, error) {
	if len(btf) == 0 {
		return nil, nil
	}
	types, err := kmod.ParseTypes(btf)
	if err != nil {
		return nil, err
	}
	var lines []string
	for name, offset := range types.Members("module") {
		lines = append(lines, fmt.Sprintf("->%s\t%d\n", name, offset))
	}
	size := 0
	for name, prototype := range types.Prototypes() {
		lines = append(lines, name+"\t"+prototype+"\n")
		if size += len(name) + len(prototype); size > maxNames {
			return nil, fmt.Errorf("the kernel's prototypes pass the limit of %d MiB", maxNames>>20)
		}
	}
	slices.Sort(lines)
	return typeIndex(strings.Join(lines, "")), nil
}

func (t typeIndex) lookup(name string) string {
	lineAt := func(i int) []byte { return t[bytes.LastIndexByte(t[:i], '\n')+1:] }
	key := []byte(name + "\t")
	at := sort.Search(len(t), func(i int) bool { return bytes.Compare(lineAt(i), key) >= 0 })
	rest, found := bytes.CutPrefix(t[at:], key)
	if !found {
		return ""
	}
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(value)
}
