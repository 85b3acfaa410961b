package kmod

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
)

// GateOptions are those of a check, and one more.
type GateOptions struct {
	Options
	// Any takes the files for builds of modules, and asks only that each kernel has one fitting build
	// of each module. Builds are a set only with those of the same vermagic.
	Any bool
}

// Matrix is the answer for each kernel and module.
type Matrix struct {
	Kernels []KernelResult
	// Modules has the path of each file. With Any it has the name of each module, and the path of each
	// file that could not be read.
	Modules []string
}

// KernelResult is one kernel's part of a Matrix.
type KernelResult struct {
	// Name is as it was given, or else the release of a kernel that was put together from packages.
	Name string
	// Verdicts has one for each of the matrix's Modules. With Any, it is that of a build that fits, or
	// else of the one that comes nearest.
	Verdicts []Verdict
	// Err says why the kernel could not be read. Each verdict is then "cannot tell".
	Err error
	// Withheld names a file that this user may not read, if some verdict could have used it.
	Withheld error
}

// KindUnreadableKernel is the one problem of each verdict of a kernel that has an Err.
const KindUnreadableKernel Kind = "unreadable-kernel"

// ErrNoKernel is for a gate that names no kernel, in a root that has none.
var ErrNoKernel = errors.New("no kernel is installed")

// Fits reports whether every verdict does.
func (m *Matrix) Fits() bool { return !m.has(func(v *Verdict) bool { return !v.Fits() }) }

// CannotTell reports whether any verdict does, as when a kernel or a module could not be read.
func (m *Matrix) CannotTell() bool { return m.has((*Verdict).CannotTell) }

func (m *Matrix) has(is func(*Verdict) bool) bool {
	for _, k := range m.Kernels {
		for i := range k.Verdicts {
			if is(&k.Verdicts[i]) {
				return true
			}
		}
	}
	return false
}

// Gate checks modules, named as for OpenModules, on the named kernels or else on all that are
// installed. A folder of packages stands for all its kernels, and packages that make one kernel are
// joined. What cannot be read is reported in the matrix, and does not stop the rest.
func (r *Root) Gate(kernels, modules []string, options GateOptions) (_ *Matrix, err error) {
	if len(kernels) == 0 {
		if kernels, err = r.Releases(); err != nil {
			return nil, err
		}
	}
	switch {
	case len(kernels) == 0:
		return nil, fmt.Errorf("%w under %s", ErrNoKernel, text.Printable(r.Dir()))
	case len(modules) == 0:
		return nil, errors.New("no module is named")
	}
	found := kernel.Gather(r.fs, kernels)
	matrix := &Matrix{Kernels: make([]KernelResult, len(found))}
	var opened []*Kernel
	var results []*KernelResult
	for i, f := range found {
		matrix.Kernels[i] = KernelResult{Name: f.Name, Err: f.Err}
		if f.Err == nil {
			opened = append(opened, newKernel(f.Kernel))
			results = append(results, &matrix.Kernels[i])
		}
	}
	b := r.readFiles(opened, modules, &options.Options, !options.Any)
	judge := b.judgeAll
	if options.Any {
		builds := sortBuilds(b)
		matrix.Modules, judge = builds.names, builds.judge
	} else {
		for _, in := range b.inputs {
			matrix.Modules = append(matrix.Modules, in.Path)
		}
	}
	parallel.For(len(results), func(k int) {
		results[k].Verdicts, results[k].Err = judge(k)
		isPartial := func(v Verdict) bool { return v.CannotTell() || len(v.Unchecked) > 0 && !options.Quick }
		if results[k].Err == nil && slices.ContainsFunc(results[k].Verdicts, isPartial) {
			results[k].Withheld = b.targets[k].Withheld()
		}
	})
	for i := range matrix.Kernels {
		if k := &matrix.Kernels[i]; k.Err != nil {
			k.giveUp(matrix.Modules)
		}
	}
	return matrix, nil
}

func (k *KernelResult) giveUp(modules []string) {
	k.Verdicts = make([]Verdict, len(modules))
	for i, module := range modules {
		k.Verdicts[i] = Verdict{Module: module, Kernel: k.Name, Warnings: []Problem{}, Unchecked: []string{}}
		k.Verdicts[i].doubt(stageUnpack, Problem{Kind: KindUnreadableKernel, Message: text.Printablef("%v", k.Err)})
	}
}

// builds is a batch whose files are builds of fewer modules.
type builds struct {
	*batch
	names []string
	row   []int   // for each input, its place in names
	sets  [][]int // of inputs that were built together
}

// sortBuilds makes a set for each vermagic. If that has several builds of a module, as two versions
// of a driver do, the first of each module make one set, the second ones another, and so on.
func sortBuilds(b *batch) *builds {
	s := &builds{batch: b, row: make([]int, len(b.inputs))}
	rows, byVermagic := map[string]int{}, map[string]map[int][]int{}
	for i, m := range b.modules {
		if m == nil {
			s.row[i] = len(s.names)
			s.names = append(s.names, b.inputs[i].Path)
			continue
		}
		if _, seen := rows[m.Name]; !seen {
			rows[m.Name] = len(s.names)
			s.names = append(s.names, m.Name)
		}
		if byVermagic[m.Vermagic] == nil {
			byVermagic[m.Vermagic] = map[int][]int{}
		}
		s.row[i] = rows[m.Name]
		byVermagic[m.Vermagic][s.row[i]] = append(byVermagic[m.Vermagic][s.row[i]], i)
	}
	for _, vermagic := range slices.Sorted(maps.Keys(byVermagic)) {
		for n, more := 0, true; more; n++ {
			var set []int
			more = false
			for _, inputs := range byVermagic[vermagic] {
				set = append(set, inputs[min(n, len(inputs)-1)])
				more = more || n+1 < len(inputs)
			}
			slices.Sort(set)
			s.sets = append(s.sets, set)
		}
	}
	return s
}

// nearestFirst orders the sets for a kernel: its own, those for older ones, those for newer ones.
func (s *builds) nearestFirst(release string) [][]int {
	return slices.SortedStableFunc(slices.Values(s.sets), func(a, b []int) int {
		first, second := s.modules[a[0]].Release(), s.modules[b[0]].Release()
		if CompareReleases(first, release) <= 0 && CompareReleases(second, release) <= 0 {
			return CompareReleases(second, first)
		}
		return CompareReleases(first, second)
	})
}

// judge returns the best verdict of each module for a kernel. It examines no more builds than that takes.
func (s *builds) judge(k int) ([]Verdict, error) {
	t := s.targets[k]
	best, chosen := make([]Verdict, len(s.names)), make([]*ko.Module, len(s.names))
	for i, m := range s.modules {
		if m == nil {
			best[s.row[i]] = t.unreadable(s.inputs[i].ModuleFile)
		}
	}
	var reader ko.Reader
	isOpen := func(i int) bool { return chosen[s.row[i]] == nil || !best[s.row[i]].Fits() }
	for _, set := range s.nearestFirst(t.Release) {
		if !slices.ContainsFunc(set, isOpen) {
			continue
		}
		modules, verdicts := make([]*ko.Module, len(set)), make([]Verdict, len(set))
		for j, i := range set {
			in := s.inputs[i]
			modules[j], in.Err = in.read(&reader, t.Quick, func(m *ko.Module, c *ko.Contents) {
				t.examine(&verdicts[j], m, c)
			})
			if in.Err != nil {
				verdicts[j] = t.unreadable(in.ModuleFile)
			}
		}
		open := func(j int) (*ko.Module, error) { return s.inputs[set[j]].open() }
		if err := t.judge(modules, verdicts, open); err != nil {
			return nil, cmp.Or(t.Damage(), err)
		}
		for j, i := range set {
			if row := s.row[i]; chosen[row] == nil || verdicts[j].distance() < best[row].distance() {
				best[row], chosen[row] = verdicts[j], modules[j]
			}
		}
	}
	t.explainAll(chosen, best)
	return best, t.Damage()
}

// distance says how far a verdict is from fitting.
func (v *Verdict) distance() int {
	switch {
	case v.Fits():
		return 0
	case v.CannotTell():
		return 1
	case slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Kind == KindWrongMachine }):
		return 3
	}
	return 2
}
