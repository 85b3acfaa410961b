package tenon

import (
	"os"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
)

// addShared places a shared object and publishes its exports. It is relocated once
// the rest of its bundle is there too.
func (t *load) addShared(m *Module, f *file) error {
	shared, err := link.NewShared(m.linkConfig(t.AllowPending), f.Parsed)
	if err != nil {
		return err
	}
	if shared.Soname != "" && shared.Soname != m.ids[0] {
		m.ids = slices.Insert(m.ids, 0, shared.Soname)
	}
	t.keepDebug(m, f.Parsed)
	borrowed, err := t.borrow(m, f, shared)
	if err == nil && !borrowed {
		err = t.place(m, f, shared)
	}
	if err == nil {
		m.bias = shared.Bias()
		t.publish(m)
	}
	return err
}

func (t *load) place(m *Module, f *file, shared *link.Shared) error {
	descriptor := f.descriptor
	// A small file has been read, but where code cannot be made it has to be mapped.
	if descriptor == 0 && f.onDisk() && t.target.reachable() == nil && host.MayMakeCode() != nil {
		again, err := os.Open(f.name)
		if err != nil {
			return err
		}
		defer again.Close()
		descriptor = int(again.Fd())
	}
	if err := t.reserve(m, shared.Arch, shared.Extent, descriptor); err != nil {
		return err
	}
	symbols := shared.Place(m.region.Bytes(), m.addr, m.region.Mapped())
	if m.region.Mapped() {
		t.keepSymbols(m, symbols, f.descriptor) // it depends on the file anyway
	} else {
		t.keepSymbols(m, symbols, 0)
	}
	if f.onDisk() {
		m.region.NoteFile(f.name)
	}
	m.needs, m.start, m.noDelete = shared.Needed, shared.Function("KModuleMain"), shared.NoDelete
	m.rPath = slices.Concat(syslib.RunPath(shared.RPath, f.origin()), m.rPath)
	m.runPath = m.rPath
	if shared.RunPath != "" {
		m.runPath = syslib.RunPath(shared.RunPath, f.origin())
	}
	t.unfinished = append(t.unfinished, unfinished{m, shared, shared})
	return nil
}

// keepSymbols leaves a shared object's symbols in its file if that has a descriptor, and
// otherwise copies them.
func (t *load) keepSymbols(m *Module, symbols *link.Table, descriptor int) {
	if descriptor != 0 {
		m.file = t.files.Keep(descriptor)
	} else {
		symbols.Detach()
	}
	m.symbols.Store(symbols)
}
