package tenon

import (
	"cmp"
	"errors"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/program"
)

// A Program is a C program for [Exec].
type Program struct {
	Sources []Source
	// Entry is called as main is. The default is main if there is one, and otherwise
	// each module's _start or KModuleMain.
	Entry string
	// Args follow argv[0], which is the name of the first source.
	LoadOptions
}

// Exec links a program and gives the process to it. It returns only if the program could
// not be started.
//
// Objects, archives and shared objects with a main become an executable in memory, which
// the kernel runs in place of this process. ERL modules, bundles and pending references
// need the loader, so they run in this process once Go's threads have ended. For those,
// call Exec from the main goroutine, locked to the main thread in an init function, so
// that they get the process's own stack.
func Exec(p Program, opts ...Option) error {
	if len(p.Sources) == 0 {
		return errors.New("no files to run")
	}
	l, err := newLoader(opts)
	if err != nil {
		return err
	}
	defer l.Close()
	if l.target.reachable() != nil {
		return errors.New("a program for another machine's memory cannot run here")
	}
	t := &load{Loader: l, LoadOptions: p.LoadOptions, entry: cmp.Or(p.Entry, "main")}
	defer t.files.Close()
	if err := t.openAll(p.Sources); err != nil {
		return err
	}
	args := append([]string{p.Sources[0].name}, p.Args...)
	err = t.execProgram(args)
	if errors.Is(err, program.ErrNotAProgram) || t.AllowPending && errors.Is(err, ErrUndefined) {
		return t.execModules(p.Entry, args)
	}
	return t.explain(err)
}

func (t *load) execProgram(args []string) error {
	if t.noSystem || t.finder != nil || t.Address != 0 {
		return program.ErrNotAProgram
	}
	c := program.Config{
		Args: args, Entry: t.entry, Roots: t.Roots, Libraries: t.libraries, LibraryPath: t.libraryPath,
		Debugger: t.debugger, Perf: t.perf,
	}
	for _, f := range t.opened {
		switch {
		case f.format == objectFormat:
			in := f.Input
			in.Parsed = nil // a link changes it, and there may be a second
			c.Objects = append(c.Objects, in)
		case f.format == sharedFormat && f.isRegularFile():
			c.Shared = append(c.Shared, f.name)
		default:
			return program.ErrNotAProgram
		}
	}
	return program.Exec(c)
}

func (t *load) execModules(entry string, args []string) error {
	handover := native.BeginHandover(args[0])
	defer handover.Cancel()
	if t.system != nil {
		t.system.Permanent = true
	}
	if err := t.openLibraries(); err != nil {
		return err
	}
	defer t.undo()
	if err := t.link(); err != nil {
		return err
	}
	steps, err := t.programSteps(entry)
	if err != nil {
		return err
	}
	return handover.Run(steps, args, len(t.pending) > 0)
}

func (t *load) programSteps(entry string) (steps []native.Step, err error) {
	name := cmp.Or(entry, "main")
	owner := slices.IndexFunc(t.given, func(m *Module) bool { return m.function(name) != 0 })
	started := false
	for _, s := range t.steps() {
		switch {
		case !s.starts:
			steps = append(steps, native.Step{Image: s.image})
		case owner >= 0 || entry != "":
		case s.format == sharedFormat:
			steps = append(steps, native.Step{Function: s.start})
			started = true
		default:
			steps = append(steps, native.Step{Function: s.start, Kind: native.CallForStatus})
			started = true
		}
	}
	if owner >= 0 {
		return append(steps, native.Step{Function: t.given[owner].function(name), Kind: native.CallForStatus}), nil
	}
	if !started {
		return nil, t.given[0].errorf("no function named %s; name the one to call with Program.Entry",
			link.Display(name))
	}
	return steps, nil
}
