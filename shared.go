package tenon

import (
	"slices"

	"tenon/internal/link"
)

// addShared places a shared object and publishes its exports. It is relocated once
// the rest of its bundle is there too.
func (t *load) addShared(m *Module, f *file) error {
	shared, err := link.NewShared(m.linkConfig(t.AllowPending), f.Parsed)
	if err != nil {
		return err
	}
	if err := t.reserve(m, shared.Arch, shared.Extent, f.descriptor); err != nil {
		return err
	}
	symbols := shared.Place(m.region.Bytes(), m.addr, m.region.Mapped())
	m.symbols.Store(symbols)
	if m.region.Mapped() {
		m.file = t.files.Keep(f.descriptor) // it depends on the file anyway
	} else {
		symbols.Detach()
	}
	if shared.Soname != "" && shared.Soname != m.ids[0] {
		m.ids = slices.Insert(m.ids, 0, shared.Soname)
	}
	m.needs, m.start = shared.Needed, shared.Function("KModuleMain")
	t.unfinished = append(t.unfinished, unfinished{m, shared, shared})
	t.publish(m)
	return nil
}
