package kmod

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
)

// An input is a module's file, on disk or taken from a driver's package.
type input struct {
	ModuleFile
	packaged []byte
}

// findInputs is FindModules that also opens packages: those that are named, and those in a folder
// that has no modules of its own.
func (r *Root) findInputs(paths []string) []input {
	parts := make([][]input, len(paths))
	parallel.For(len(paths), func(i int) { parts[i] = r.inputsAt(paths[i]) })
	return slices.Concat(parts...)
}

func (r *Root) inputsAt(path string) (inputs []input) {
	files := r.FindModules(path)
	if _, isModule := ko.Name(path); !isModule && files[0].Path == path {
		if files[0].Err == nil && rootfs.IsPackage(files[0].Host) {
			files[0].Err = text.ErrorIn(path, "no kernel modules in this package")
			inputs = r.inputsInPackages([]string{path})
		} else {
			inputs = r.inputsInPackages(r.fs.FindPackages(path))
		}
	}
	if len(inputs) > 0 {
		return inputs
	}
	inputs = make([]input, len(files))
	for i, file := range files {
		inputs[i].ModuleFile = file
	}
	return inputs
}

func (r *Root) inputsInPackages(paths []string) []input {
	parts := make([][]input, len(paths))
	parallel.For(len(paths), func(i int) {
		files, err := r.fs.ReadPackagedModules(paths[i])
		if err != nil {
			parts[i] = []input{{ModuleFile: ModuleFile{Path: paths[i], Err: err}}}
		}
		for _, file := range files {
			parts[i] = append(parts[i], input{ModuleFile{Path: file.Name}, file.Data})
		}
	})
	return slices.Concat(parts...)
}

func (in *input) open() (*ko.Module, error) {
	switch {
	case in.Err != nil:
		return nil, in.Err
	case in.packaged != nil:
		return ko.Parse(in.Path, in.packaged)
	}
	return ko.Open(in.Host)
}

// read is as ko.Reader's.
func (in *input) read(r *ko.Reader, sparse bool, use func(*ko.Module, *ko.Contents)) (*ko.Module, error) {
	switch {
	case in.Err != nil:
		return nil, in.Err
	case in.packaged == nil:
		return r.Read(in.Path, in.Host, sparse, use)
	}
	m, err := r.Parse(in.Path, in.packaged)
	if err == nil {
		use(m, r.Contents())
	}
	return m, err
}

// OpenModules opens every module that some host paths stand for. A folder stands for the modules
// below it, or else for the packages below it. A .deb or .rpm stands for the modules in it.
func (r *Root) OpenModules(paths ...string) ([]*Module, error) {
	inputs := r.findInputs(paths)
	modules, failures := make([]*Module, len(inputs)), make([]error, len(inputs))
	parallel.For(len(inputs), func(i int) { modules[i], failures[i] = newModule(inputs[i].open()) })
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return modules, nil
}

// CheckFiles is Check for several kernels and for modules named as for OpenModules. It keeps no
// file in memory, but for those from packages. It returns each kernel's verdicts; that of a file
// that cannot be read has its Err set.
func (r *Root) CheckFiles(kernels []*Kernel, paths []string, options Options) ([][]Verdict, error) {
	b := r.readFiles(kernels, paths, &options, true)
	failures := make([]error, len(kernels))
	parallel.For(len(kernels), func(k int) { b.verdicts[k], failures[k] = b.judgeAll(k) })
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return b.verdicts, nil
}

// A batch is some files, each of which is read once for all of some kernels.
type batch struct {
	targets  []*target
	inputs   []input
	modules  []*ko.Module // nil where the input has an Err
	verdicts [][]Verdict  // by target, then by input
}

// readFiles starts the verdicts only if it is to examine the files.
func (r *Root) readFiles(kernels []*Kernel, paths []string, options *Options, examine bool) *batch {
	b, builders := new(batch), newBuilders(options, kernels...)
	for _, k := range kernels {
		b.targets = append(b.targets, newTarget(k, options, builders))
	}
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(func() { parallel.For(len(kernels), func(k int) { b.targets[k].load() }) })

	b.inputs = r.findInputs(paths)
	b.modules = make([]*ko.Module, len(b.inputs))
	for range kernels {
		b.verdicts = append(b.verdicts, make([]Verdict, len(b.inputs)))
	}
	var progress sync.Mutex
	done := 0
	parallel.ForWith(len(b.inputs), func(r *ko.Reader, i int) {
		in := &b.inputs[i]
		if examine {
			b.examine(r, i, options.Quick)
		} else {
			b.modules[i], in.Err = in.read(r, true, func(*ko.Module, *ko.Contents) {})
		}
		if options.Progress != nil {
			progress.Lock()
			defer progress.Unlock()
			done++
			options.Progress(done, len(b.inputs))
		}
	})
	return b
}

func (b *batch) examine(r *ko.Reader, i int, sparse bool) {
	in := &b.inputs[i]
	b.modules[i], in.Err = in.read(r, sparse, func(m *ko.Module, c *ko.Contents) {
		// Each file starts at another kernel, so that those are unpacked side by side.
		for step := range b.targets {
			k := (i*len(b.targets)/2 + step) % len(b.targets)
			b.targets[k].examine(&b.verdicts[k][i], m, c)
		}
	})
	for k := 0; in.Err != nil && k < len(b.targets); k++ {
		b.verdicts[k][i] = b.targets[k].unreadable(in.ModuleFile)
	}
}

// judgeAll takes all the modules as one set.
func (b *batch) judgeAll(k int) ([]Verdict, error) {
	t, verdicts := b.targets[k], b.verdicts[k]
	err := t.judge(b.modules, verdicts, func(i int) (*ko.Module, error) { return b.inputs[i].open() })
	if err == nil {
		t.explainAll(b.modules, verdicts)
	}
	return verdicts, cmp.Or(t.Damage(), err)
}
