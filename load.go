package tenon

import (
	"context"
	"debug/elf"
	"errors"
	"log/slog"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/native/syslib"
	"tenon/internal/object"
	"tenon/internal/text"
)

// load is one call of Load. It happens whole, or is undone.
type load struct {
	*Loader
	LoadOptions
	// entry, if it is set, is pulled from archives.
	entry  string
	bundle *bundle
	files  reader
	opened []*file
	began  int // by the loader's clock

	// given are the modules of the files that the caller named, in that order, and
	// added are those and their dependencies.
	given, added []*Module
	ordered      []*Module // added, in dependencyOrder
	unfinished   []unfinished
	// bound are the older modules' pending references that this load supplied.
	bound []binding
}

// unfinished is a module whose memory is still writable.
type unfinished struct {
	*Module
	// shared has yet to be relocated. It is nil for other formats.
	shared *link.Shared
	linked interface{ DebugFiles(base uint64) [][]byte }
}

// file is a source that has been opened.
type file struct {
	Source
	link.Input
	descriptor int
	format     format
}

// link adds the opened files' modules to the loader, and runs none of their code but
// the resolvers of indirect functions. If it fails, the caller must undo.
func (t *load) link() error {
	t.clock++
	t.began = t.clock
	t.bundle = new(bundle)
	defer func() { *t.bundle = bundle{} }()
	defer t.files.Close() // before any of their code runs
	if err := object.Guard(t.linkAll); err != nil {
		return t.explain(err)
	}
	if t.scope.log.Enabled(context.Background(), slog.LevelDebug) {
		t.scope.index() // which reports collisions
	}
	return t.supplyPending()
}

func (t *load) linkAll() error {
	var (
		objects []link.Input
		joint   *Module // of all the objects and archives
	)
	for _, f := range t.opened {
		if f.format != objectFormat || joint == nil {
			m := t.newModule(f)
			t.given = append(t.given, m)
			if f.format == objectFormat {
				joint, m.age = m, t.began // like a program's, its symbols come before its libraries'
			} else if err := t.addOwnModule(m, f); err != nil {
				return err
			}
		}
		if f.format == objectFormat {
			objects = append(objects, f.Input)
		}
	}
	if err := t.addDependencies(); err != nil {
		return err
	}
	t.bundle.members = t.added
	if joint != nil {
		if err := t.addObjects(joint, objects); err != nil {
			return err
		}
	}
	return t.finish()
}

// openAll opens the sources, with the files that a linker script lists in its place.
func (t *load) openAll(sources []Source) error {
	if t.closed {
		return ErrClosed
	}
	if len(sources) == 0 {
		return errors.New("no files to load")
	}
	return object.Guard(func() (err error) {
		t.opened, err = t.openEach(sources)
		return err
	})
}

func (t *load) openEach(sources []Source) (files []*file, err error) {
	for _, s := range sources {
		f, err := t.open(s)
		if err != nil && f != nil && s.onDisk() && t.system != nil && syslib.ScriptInputs(f.Data) != nil {
			listed, err := t.openScript(s.name)
			if err != nil {
				return nil, err
			}
			files = append(files, listed...)
			continue
		}
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return nil, errors.New("the linker script lists only libraries that every module has anyway")
	}
	// An archive that is only there for the asking makes no module by itself.
	asks := func(f *file) bool { return f.format == objectFormat && !f.OnDemand }
	if !slices.ContainsFunc(files, asks) {
		files = slices.DeleteFunc(files, func(f *file) bool { return f.OnDemand })
	}
	return files, nil
}

func (t *load) openScript(path string) (files []*file, err error) {
	paths, err := syslib.Expand(path, t.libraryPath)
	if err != nil {
		return nil, err
	}
	hasShared := false
	for _, path := range paths {
		f, err := t.open(File(path))
		if err != nil {
			return nil, err
		}
		files = append(files, f)
		hasShared = hasShared || f.format == sharedFormat
	}
	for _, f := range files {
		f.OnDemand = hasShared && object.IsArchive(f.Data) // as libc_nonshared.a is for libc.so
	}
	return files, nil
}

func (t *load) open(s Source) (*file, error) {
	in, descriptor, err := t.files.input(s)
	f := &file{Source: s, Input: in, descriptor: descriptor}
	if err != nil || object.IsArchive(in.Data) {
		return f, err
	}
	if f.Parsed, err = object.Parse(in.Name, in.Data); err != nil {
		return f, err
	}
	switch {
	case f.Parsed.Type != elf.ET_REL:
		f.format = sharedFormat
	case isERL(f.Parsed):
		f.format = erlFormat
	}
	return f, nil
}

// addOwnModule adds a file that is a module by itself.
func (t *load) addOwnModule(m *Module, f *file) error {
	add := t.addShared
	if f.format == erlFormat {
		add = t.addERL
	}
	if err := add(m, f); err != nil {
		return err
	}
	if slices.Contains(t.resident, m.ID()) {
		return m.errorf("a module with the id %s is resident already; to replace it, leave its image out of the hosts",
			text.Printable(m.ID()))
	}
	return nil
}

// addObjects links the loose objects and archives.
func (t *load) addObjects(m *Module, inputs []link.Input) error {
	for _, s := range t.archives {
		in, _, err := t.files.input(s)
		if err != nil {
			return err
		}
		in.OnDemand = true
		inputs = append(inputs, in)
	}
	config := m.linkConfig(t.AllowPending)
	m.roots = slices.Clone(t.Roots)
	config.Roots = slices.Clone(t.Roots)
	config.OnlyRoots = len(t.Roots) > 0
	if t.entry != "" {
		config.Roots = append(config.Roots, t.entry)
	}
	for _, u := range t.unfinished {
		if u.shared != nil {
			config.Roots = append(config.Roots, u.shared.Imports()...)
		}
	}
	if err := t.linkObjects(m, config, inputs); err != nil {
		return err
	}
	m.start = t.target.startOf(m)
	t.publish(m)
	return nil
}

func (t *load) linkObjects(m *Module, config link.Config, inputs []link.Input) error {
	plan, err := link.NewPlan(config, inputs)
	if err != nil {
		return err
	}
	if err := t.reserve(m, plan.Arch, plan.Extent, 0); err != nil {
		return err
	}
	if m.image, err = plan.ApplyAt(m.region.Bytes(), t.target.placement(m), m.region.TLSBinder(m.name)); err != nil {
		return err
	}
	t.target.noteLinked(m, plan)
	m.symbols.Store(m.image.Symbols)
	m.bias = m.addr
	for f := range plan.Files() {
		t.keepDebug(m, f)
	}
	t.unfinished = append(t.unfinished, unfinished{Module: m, linked: plan})
	return nil
}

func (t *load) reserve(m *Module, a *arch.Arch, extent link.Extent, descriptor int) error {
	at := uint64(0)
	if m == t.given[0] {
		at = t.Address
	}
	if at%extent.Align != 0 {
		return m.errorf("cannot go at %#x: it needs a multiple of %#x", at, extent.Align)
	}
	r, err := t.target.reserve(a, extent, at, descriptor)
	if err != nil {
		return m.errorf("%w", err)
	}
	m.region, m.addr, m.size = r, r.Addr(), extent.Size
	return nil
}

// publish lets other modules find this one and bind to it.
func (t *load) publish(m *Module) {
	t.scope.add(m)
	t.moveIn(m)
	for _, id := range m.ids {
		t.byID[id] = append(t.byID[id], m)
	}
}

// finish relocates the shared objects, now that every export is known, and gives
// all memory its final rights. Dependencies go first, for their thread-local blocks
// and indirect functions.
func (t *load) finish() (err error) {
	t.ordered = t.dependencyOrder()
	rank := map[*Module]int{}
	for i, m := range t.ordered {
		rank[m] = i
	}
	slices.SortFunc(t.unfinished, func(a, b unfinished) int { return rank[a.Module] - rank[b.Module] })
	for _, u := range t.unfinished {
		if u.shared != nil {
			if u.image, err = u.shared.Relocate(u.region.TLSBinder(u.name), t.scope.isEmptyBut(u.Module)); err != nil {
				return err
			}
		}
	}
	for _, u := range t.unfinished {
		if err := u.region.Commit(u.name, u.image); err != nil {
			return u.errorf("%w", err)
		}
		if err := t.showToTools(u); err != nil {
			return err
		}
	}
	return nil
}

// undo removes what the load added, unless something else has come to depend on it.
func (t *load) undo() {
	t.unbind()
	for _, m := range t.added {
		m.busy, m.implicit = false, true
		// An older module's thread may have got into it through a pending reference.
		m.keepMemory = len(t.bound) > 0
	}
	_ = t.unload(unreferenced(t.added, nil)) // what a running call keeps stays until Close
}

func (t *load) showToTools(u unfinished) error {
	if t.debugger {
		u.region.ShowToDebugger(u.linked.DebugFiles(u.addr))
	}
	if t.perf {
		return u.region.ShowToPerf()
	}
	return nil
}
