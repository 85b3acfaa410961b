package tenon

import (
	"errors"
	"fmt"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/object"
	"tenon/internal/text"
)

// link makes a module of the sources and adds it to the loader, without running
// its constructors. The roots are pulled from archives.
func (l *Loader) link(sources []Source, roots []string) (*Module, error) {
	if l.closed {
		return nil, ErrClosed
	}
	if len(sources) == 0 {
		return nil, errors.New("no files to load")
	}
	m := l.newModule(sources[0].name)
	var files reader
	defer files.close()
	err := object.Guard(func() error {
		var inputs []link.Input
		for i, s := range slices.Concat(sources, l.archives) {
			in, err := files.input(s)
			if err != nil {
				return err
			}
			in.OnDemand = i >= len(sources)
			inputs = append(inputs, in)
		}
		return m.linkObjects(inputs, roots)
	})
	if err != nil {
		if m.region != nil {
			m.region.Release()
		}
		return nil, err
	}
	l.modules = append(l.modules, m)
	l.scope.add(m)
	return m, nil
}

func (m *Module) linkObjects(inputs []link.Input, roots []string) error {
	config := link.Config{Arch: native.Arch, PageSize: native.PageSize, Roots: roots, Lookup: m.resolve}
	plan, err := link.NewPlan(config, inputs)
	if err != nil {
		return err
	}
	if m.region, err = native.Reserve(plan.Extent); err != nil {
		return fmt.Errorf("%s: %w", text.Printable(m.name), err)
	}
	image, err := plan.Apply(m.region.Bytes(), m.region.Addr(), nil)
	if err != nil {
		return err
	}
	m.symbols = image.Symbols
	return m.region.Commit(image)
}

// resolve finds a symbol that the module needs.
func (m *Module) resolve(r link.Request) (link.Import, error) {
	l := m.loader
	if !r.Hidden {
		if d, ok := l.scope.find(r.Name); ok {
			if d.owner != nil && !slices.Contains(m.uses, d.owner) {
				m.uses = append(m.uses, d.owner)
			}
			return link.Import{Origin: link.Bound, Addr: d.addr}, nil
		}
	}
	if l.noSystem {
		return link.Import{}, nil
	}
	return l.system.Lookup(r)
}
