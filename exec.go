package tenon

import (
	"cmp"
	"errors"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native"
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

// Exec links a program and gives the process to it, much as execve would. The Go
// runtime's threads end, signals are reset, and the process exits as the program
// does. Exec returns only if the program could not be started.
//
// Call it from the main goroutine, locked to the main thread in an init function,
// so that the program gets the process's own stack. If the program needs more static
// thread-local storage than is spare, the executable is started again with more, so
// what it does before Exec must bear repeating.
func Exec(p Program, opts ...Option) error {
	if len(p.Sources) == 0 {
		return errors.New("no files to run")
	}
	name := p.Sources[0].name
	handover := native.BeginHandover(name)
	defer handover.Cancel()
	l, err := New(opts...)
	if err != nil {
		return err
	}
	defer l.Close()
	if l.target.reachable() != nil {
		return errors.New("a program for another machine's memory cannot run here")
	}
	if l.system != nil {
		l.system.Permanent = true
	}
	t := &load{Loader: l, LoadOptions: p.LoadOptions, entry: cmp.Or(p.Entry, "main")}
	defer t.undo()
	if err := t.link(p.Sources); err != nil {
		if need := new(native.StaticTLSError); errors.As(err, &need) {
			handover.Restart(need)
		}
		return err
	}
	steps, err := t.programSteps(p.Entry)
	if err != nil {
		return err
	}
	if err := t.interpose(); err != nil {
		return err
	}
	return handover.Run(steps, append([]string{name}, p.Args...), len(l.pending) > 0)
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
			steps, started = append(steps, native.Step{Function: s.start}), true
		default:
			steps, started = append(steps, native.Step{Function: s.start, Kind: native.CallForStatus}), true
		}
	}
	if owner >= 0 {
		return append(steps, native.Step{Function: t.given[owner].function(name), Kind: native.CallForStatus}), nil
	}
	if !started {
		return nil, t.given[0].errorf("no function named %s; name the one to call with --entry", link.Display(name))
	}
	return steps, nil
}

func (t *load) interpose() error {
	for _, m := range t.given {
		if m.format != objectFormat || m.system == nil {
			continue
		}
		allocators := map[string]uint64{}
		for s := range m.exports {
			if native.IsAllocator(s.Name) {
				allocators[s.Name] = s.Addr
			}
		}
		return m.system.Interpose(allocators)
	}
	return nil
}
