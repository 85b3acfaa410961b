package tenon

// A module in this process is known beyond its loader: to BindAddr, by its addresses, and to the
// profiler. It also keeps its debug information for Bind.

import (
	"bytes"
	"slices"
	"sync"

	"tenon/internal/link"
	"tenon/internal/native/profile"
	"tenon/internal/native/prototype"
	"tenon/internal/object"
)

var residents struct {
	sync.Mutex
	modules moduleSet
}

func residentAt(addr uint64) *Module {
	residents.Lock()
	defer residents.Unlock()
	for m := range residents.modules {
		if addr-m.addr < m.size && !m.borrowed {
			return m
		}
	}
	return nil
}

// moveIn comes once the module has its address and symbols.
func (t *load) moveIn(m *Module) {
	if t.target.reachable() != nil || t.entry != "" { // a program takes the process from Go
		return
	}
	m.code = &profile.Code{File: m.name, Addr: uintptr(m.addr), Size: uintptr(m.size), Functions: m.functions}
	profile.Add(m.code)
	residents.Lock()
	defer residents.Unlock()
	if residents.modules == nil {
		residents.modules = moduleSet{}
	}
	residents.modules[m] = struct{}{}
}

func (m *Module) functions(yield func(profile.Function) bool) {
	if table := m.symbols.Load(); table != nil {
		for s := range table.All() {
			f := profile.Function{Name: s.Name, Addr: uintptr(s.Addr), Size: uintptr(s.Size)}
			if s.Kind == link.Function && !yield(f) {
				return
			}
		}
	}
}

// moveOut comes before the module's memory goes.
func (m *Module) moveOut() {
	residents.Lock()
	defer residents.Unlock()
	delete(residents.modules, m)
}

// dropSymbols lets go of the names and the debug information.
func (m *Module) dropSymbols() {
	profile.Remove(m.code)
	m.symbols.Store(nil)
	for _, file := range m.debug {
		file.Source.Close()
	}
	m.debug, m.code = nil, nil
}

// keepDebug holds on to a file if it has debug information. Only a caller's bytes are copied.
func (t *load) keepDebug(m *Module, f *object.File) {
	if t.target.reachable() != nil || !prototype.Described(f) {
		return
	}
	kept := &prototype.File{Name: f.Name, Data: f.Data, Sections: f.Sections, Source: t.files.Share(f.Data)}
	if slices.ContainsFunc(t.files.borrowed, func(given object.Mapping) bool { return given.Holds(f.Data) }) {
		kept.Data = bytes.Clone(f.Data)
	}
	m.debug = append(m.debug, kept)
	m.described = true
}
