package tenon

import (
	"fmt"
	"slices"

	"tenon/internal/text"
)

// A StartError reports that an ERL module's _start returned something other than 0.
// The load has been undone.
type StartError struct {
	Module string
	Status int
}

func (e *StartError) Error() string {
	return fmt.Sprintf("%s: _start returned %d", text.Printable(e.Module), e.Status)
}

// step is the running of a module's constructors, or of its start function.
type step struct {
	*Module
	starts bool
}

// dependencyOrder returns the added modules, each after those that it declares a
// need for. In a cycle, the one that was reached first comes last.
func (t *load) dependencyOrder() (order []*Module) {
	waiting := make(map[*Module]bool, len(t.added))
	for _, m := range t.added {
		waiting[m] = true
	}
	var visit func(*Module)
	visit = func(m *Module) {
		if waiting[m] {
			waiting[m] = false
			for _, dependency := range m.dependencies {
				visit(dependency)
			}
			order = append(order, m)
		}
	}
	// Loose objects are like a program, whose libraries are ready before it is.
	for _, loose := range []bool{false, true} {
		for _, m := range t.given {
			if (m.format == objectFormat) == loose {
				visit(m)
			}
		}
	}
	return order
}

// steps lists what has to run. An ERL module starts as soon as it is initialised.
// The members of a bundle start only when all of them are.
func (t *load) steps() []step {
	var steps, last []step
	for _, m := range t.ordered {
		steps = append(steps, step{m, false})
		if m.start != 0 && m.format == erlFormat {
			steps = append(steps, step{m, true})
		} else if m.start != 0 {
			last = append(last, step{m, true})
		}
	}
	return append(steps, last...)
}

// run takes the steps. A start function may last as long as the program, so those
// that come after the last constructor run without the loader's lock.
func (t *load) run() error {
	steps := t.steps()
	t.target.noteSteps(steps)
	// Only Exec and an image's entry point call the _start of loose objects.
	steps = slices.DeleteFunc(steps, func(s step) bool { return s.starts && s.format == objectFormat })
	locked := len(steps)
	for locked > 0 && steps[locked-1].starts {
		locked--
	}
	if err := t.take(steps[:locked]); err != nil {
		return err
	}
	t.lock.Unlock()
	defer t.lock.Lock()
	return t.take(steps[locked:])
}

func (t *load) take(steps []step) error {
	for _, s := range steps {
		if !s.starts {
			t.clock++
			s.initialised = t.clock
			if s.noDelete {
				t.undeletable[s.Module] = struct{}{}
			}
			if err := s.region.Initialise(); err != nil {
				return s.errorf("%w", err)
			}
			continue
		}
		status, err := t.target.start(s.Module)
		if err != nil {
			return s.errorf("%w", err)
		}
		if status != 0 && s.format == erlFormat {
			return &StartError{s.name, int(status)}
		}
	}
	return nil
}
