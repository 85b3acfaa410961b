package kmod

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"tenon/internal/cache"
	"tenon/internal/parallel"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
)

// Cause is one reason why CRCs differ between two kernels.
type Cause struct {
	// Type names the type, function or variable that changed. It is "" for the symbols whose
	// types have not changed, and for those that BTF does not describe.
	Type string `json:"type,omitempty"`
	// Summary says what happened, in a line.
	Summary string `json:"summary"`
	// Diff has the declarations that went and came, each after "-" or "+".
	Diff []string `json:"diff,omitempty"`
	// Moves are the members that have moved, or changed in size or value.
	Moves []Move `json:"members,omitempty"`
	// Symbols are those that it explains, sorted.
	Symbols []string `json:"symbols"`
	// Path leads from one of them to the type.
	Path []string `json:"path,omitempty"`
	// Unknown is set for the symbols that BTF does not describe, which it does not explain.
	Unknown bool `json:"unknown,omitempty"`
}

// findings are the causes of some symbols' changes. The causes have no Symbols or Path yet.
type findings struct {
	Causes   []Cause
	BySymbol map[string]finding
}

type finding struct {
	Cause int
	Path  []string
}

// Explain returns the causes of the changed CRCs among some changes, the widest first. The error
// matches ErrUnavailable if a kernel has no BTF.
func Explain(older, newer *Kernel, changes []Change) ([]Cause, error) {
	var symbols []string
	for _, c := range changes {
		if slices.Contains(c.Kinds, "crc") {
			symbols = append(symbols, c.Symbol)
		}
	}
	if symbols == nil {
		return []Cause{}, nil
	}
	return explainCached("grouped", [2]*kernel.Kernel{kernel.Of(older), kernel.Of(newer)}, symbols,
		func(f *findings) []Cause { return f.of(symbols) })
}

// of groups some of the symbols by their causes.
func (f *findings) of(symbols []string) []Cause {
	byIndex := map[int]*Cause{}
	for _, symbol := range slices.Sorted(slices.Values(symbols)) {
		found, ok := f.BySymbol[symbol]
		if !ok {
			continue
		}
		if byIndex[found.Cause] == nil {
			byIndex[found.Cause] = new(f.Causes[found.Cause])
		}
		c := byIndex[found.Cause]
		c.Symbols = append(c.Symbols, symbol)
		if c.Path == nil || len(found.Path) < len(c.Path) {
			c.Path = found.Path
		}
	}
	var causes []Cause
	for _, c := range byIndex {
		causes = append(causes, *c)
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(len(b.Symbols), len(a.Symbols)), cmp.Compare(a.Symbols[0], b.Symbols[0]))
	})
	return causes
}

// A side is what one kernel has under the names of some exports.
type side struct {
	exports map[string]*Export
	types   map[string]btf.Type
	err     error
}

// read takes every export of vmlinux too, since those that have not changed are evidence.
func (s *side) read(k *kernel.Kernel, symbols []string) error {
	table, err := k.Table()
	if err == nil {
		_, err = k.Types()
	}
	if err != nil {
		return err
	}
	s.exports, s.types = map[string]*Export{}, map[string]btf.Type{}
	for name, e := range table.Index {
		if e.Owner == Vmlinux {
			s.exports[name] = e
		}
	}
	for _, name := range symbols {
		found, err := k.Find(kernel.Query{Symbol: name})
		if err != nil {
			return err
		}
		if found.Export != nil && found.AddOn == nil {
			s.exports[name] = found.Export
		}
	}
	for name, e := range s.exports {
		if set := k.TypesOf(e.Owner); set != nil {
			s.types[name] = set.Exported(name)
		}
	}
	return nil
}

func explain(kernels [2]*kernel.Kernel, symbols []string) (*findings, error) {
	var sides [2]side
	parallel.For(len(sides), func(i int) { sides[i].err = sides[i].read(kernels[i], symbols) })
	if err := cmp.Or(sides[0].err, sides[1].err); err != nil {
		return nil, err
	}
	graph := types.Graph{Kernels: [2]*types.Set{kernels[0].TypesOf(""), kernels[1].TypesOf("")}}
	nodes, changed := map[string]*types.Node{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(sides[0].exports)) {
		if after := sides[1].exports[name]; after != nil {
			changed[name] = after.CRC != sides[0].exports[name].CRC
		}
		if before, after := sides[0].types[name], sides[1].types[name]; before != nil && after != nil {
			nodes[name] = graph.Add(name, before, after, changed[name])
		}
	}
	graph.Trace()
	const untyped, unchanged = 0, 1
	f := &findings{BySymbol: map[string]finding{}, Causes: []Cause{
		untyped:   {Summary: "BTF does not give the types of these, most of which are variables", Unknown: true},
		unchanged: {Summary: "no type changed; a CRC also changes when an #include comes or goes"},
	}}
	indexes := map[string]int{} // several modules may each have a copy of one type
	for _, name := range symbols {
		d, path := nodes[name].Cause()
		switch {
		case !changed[name]:
		case nodes[name] == nil || len(path) == 1 && isAmbiguous(kernels, name):
			f.BySymbol[name] = finding{Cause: untyped}
		case d == nil:
			f.BySymbol[name] = finding{Cause: unchanged}
		default:
			key := d.Type + strings.Join(d.Diff, "")
			if indexes[key] == 0 {
				indexes[key] = len(f.Causes)
				f.Causes = append(f.Causes, Cause{Type: d.Type, Summary: d.Summary, Diff: d.Diff, Moves: d.Moves})
			}
			f.BySymbol[name] = finding{indexes[key], path}
		}
	}
	return f, nil
}

// isAmbiguous reports whether several functions have a name. BTF then describes any one of them.
func isAmbiguous(kernels [2]*kernel.Kernel, name string) bool {
	symbols, err := kernels[1].Symbols()
	return err == nil && len(symbols.Lookup(name)) > 1
}

// explainAll gives the verdicts the causes of their changed CRCs, where both kernels tell.
func (t *target) explainAll(modules []*ko.Module, verdicts []Verdict) {
	byBuilder := map[*kernel.Kernel][]*Verdict{}
	for i, m := range modules {
		if t.Quick || m == nil || verdicts[i].changedSymbols() == nil {
			continue
		}
		if k := t.builders.of(m); k != nil && k != t.Kernel {
			byBuilder[k] = append(byBuilder[k], &verdicts[i])
		}
	}
	for builtFor, some := range byBuilder {
		var symbols []string
		for _, v := range some {
			symbols = append(symbols, v.changedSymbols()...)
		}
		slices.Sort(symbols)
		found, err := explainCached("whole", [2]*kernel.Kernel{builtFor, t.Kernel}, slices.Compact(symbols),
			func(f *findings) *findings { return f })
		for i := 0; err == nil && i < len(some); i++ {
			some[i].Causes = found.of(some[i].changedSymbols())
		}
	}
}

func (v *Verdict) changedSymbols() (symbols []string) {
	for _, p := range v.Problems {
		if p.Kind == KindCRCMismatch || p.Kind == KindModuleLayout {
			symbols = append(symbols, p.Symbol)
		}
	}
	return symbols
}

// explainCached keeps only what digest makes of the findings, as all the paths of a whole kernel are slow to read.
func explainCached[T any](form string, kernels [2]*kernel.Kernel, symbols []string,
	digest func(*findings) T) (result T, err error) {
	var keys [2]string
	var failures [2]error
	parallel.For(len(kernels), func(i int) { keys[i], failures[i] = kernels[i].TypesKey() })
	if err := cmp.Or(failures[:]...); err != nil {
		return result, err
	}
	name := cache.Hash([]byte(strings.Join(append(keys[:], symbols...), "\x00"))) + ".causes-v2." + form
	data, err := cache.Get("layouts", name, func() ([]byte, error) {
		found, err := explain(kernels, symbols)
		if err != nil {
			return nil, err
		}
		return json.Marshal(digest(found))
	})
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	return result, err
}
