package tenon

import (
	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/syslib"
)

// linkConfig tells the linker how to find the module's imports.
func (m *Module) linkConfig(pending bool) link.Config {
	config := m.loader.target.config()
	config.Preempt, config.PreemptAll = m.preempt, m.format == erlFormat
	config.Lookup = func(r link.Request) (link.Import, error) {
		found, err := m.resolve(r)
		if err == nil && found.Origin == link.Missing && r.Optional && link.IsEnd(r.Name) {
			return m.loader.target.end(m, r.Name)
		}
		if pending && found.Origin == link.Missing && !r.Hidden && !r.Optional && !r.TLS {
			found.Origin = link.Late
		}
		return found, err
	}
	if !pending {
		config.Trap = nil
	}
	return config
}

// resolve finds a symbol that the module needs.
func (m *Module) resolve(r link.Request) (link.Import, error) {
	system := m.system
	if d, ok := m.loader.scope.find(r.Name, m); ok && !r.Hidden {
		m.bindTo(r.Name, d)
		if d.owner == nil || !d.owner.borrowed || !d.tls && !syslib.IsRuntime(d.owner.ID()) {
			return d.asImport(), nil
		}
		system = d.owner.system // which knows its thread-local blocks, and what to stand in for
	}
	if system == nil || r.Optional {
		return link.Import{}, nil
	}
	found, err := system.Lookup(r)
	m.lasting = m.lasting || found.Lasting
	return found, err
}

// preempt finds a definition that comes before the module's own.
func (m *Module) preempt(r link.Request) link.Import {
	if m.format.keepsPrivate(r.Name) {
		return link.Import{}
	}
	find := m.loader.scope.find
	if r.Unique {
		find = m.loader.scope.findOldest
	}
	d, ok := find(r.Name, m)
	switch {
	case ok && d.tls && d.owner.borrowed:
		if r.TLS {
			return d.owner.system.Opened(r)
		}
	case ok && d.owner != m && d.tls == r.TLS:
		found := d.asImport()
		found.Used = func() { m.bindTo(r.Name, d) }
		return found
	case !ok && r.Unique && !r.TLS && m.system != nil:
		return m.system.Opened(r)
	}
	return link.Import{}
}

func (d definition) asImport() link.Import {
	found := link.Import{Origin: link.Bound, Addr: d.addr}
	if d.tls {
		found.Block = d.owner.region.Block()
	}
	return found
}

// bindTo records that the module refers to a definition.
func (m *Module) bindTo(name string, d definition) {
	m.use(d.owner)
	m.loader.target.noteImport(m, name, d)
}

func (m *Module) use(other *Module) {
	if other != nil && other != m {
		m.uses[other], other.users[m] = struct{}{}, struct{}{}
	}
}

// isCode reports whether an address in this process is that of a function.
func (l *Loader) isCode(addr uint64) bool {
	if m, s := l.locate(addr); m != nil {
		return s.Name != "" && s.Kind == link.Function
	}
	_, isCallback := l.callbacks[uintptr(addr)]
	return isCallback || native.IsCode(addr)
}
