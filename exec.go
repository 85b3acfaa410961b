package tenon

import (
	"cmp"
	"errors"

	"tenon/internal/link"
	"tenon/internal/native"
)

// A Program is a C program for [Exec].
type Program struct {
	Sources []Source
	// Entry is called as main is. The default is "main".
	Entry string
	// Args are the arguments after argv[0], which is the name of the first source.
	Args []string
}

// Exec links a program and gives the process to it, much as execve would. The Go
// runtime's threads end, signals are reset, and the process exits as the program
// does. Exec returns only if the program could not be started.
//
// Call it from the main goroutine, locked to the main thread in an init function,
// so that the program gets the process's own stack.
func Exec(p Program, opts ...Option) error {
	if len(p.Sources) == 0 {
		return errors.New("no files to run")
	}
	name, entry := p.Sources[0].name, cmp.Or(p.Entry, "main")
	handover := native.BeginHandover(name)
	defer handover.Cancel()
	l, err := New(opts...)
	if err != nil {
		return err
	}
	defer l.Close()
	m, err := l.link(p.Sources, []string{entry})
	if err != nil {
		return err
	}
	main, ok := m.symbols.Lookup(entry)
	if !ok || main.Kind != link.Function {
		return m.errorf("no function named %s; name the one to call with --entry", link.Display(entry))
	}
	return handover.Run([]*native.Region{m.region}, main.Addr, append([]string{name}, p.Args...), false)
}
