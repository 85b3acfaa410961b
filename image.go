package tenon

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"tenon/internal/arch"
	"tenon/internal/hostfile"
	"tenon/internal/link"
	"tenon/internal/memory"
)

// An Image is the loaded modules as one block of another machine's memory. As JSON
// it is the image's map.
type Image struct {
	Version int    `json:"version"`
	Machine string `json:"machine"`
	// ABI is what the modules and their hosts ask of the machine, as in "soft-float".
	ABI  []string `json:"abi,omitempty"`
	Base Address  `json:"base"`
	Size uint64   `json:"size"`
	// Data is the memory that it takes at [Memory.Data].
	Data ImageRange `json:"data,omitzero"`
	// Entry is a C function, int (void). It runs the modules' constructors and start
	// functions in order, and returns the first status that is not 0.
	Entry Address `json:"entry"`
	// Finish is another, which runs their destructors, the last module's first.
	Finish  Address       `json:"finish,omitempty"`
	Modules []ImageModule `json:"modules"`
	Pending []Pending     `json:"pending"`
	// Bytes go at Base. They include the zero-filled data, unless that is at Data.
	Bytes []byte `json:"-"`

	arch      *arch.Arch
	pageSize  uint64
	segments  []link.Segment // by offset in Bytes
	tables    []*link.Table
	described []describedModule
}

// An ImageRange is some of the machine's memory.
type ImageRange struct {
	Address Address `json:"address"`
	Size    uint64  `json:"size"`
}

// An ImageModule is a module in an [Image].
type ImageModule struct {
	Name    string  `json:"name"`
	ID      string  `json:"id"`
	Address Address `json:"address"`
	Size    uint64  `json:"size"`
	// Data is where its variables are, if that is apart from the rest.
	Data ImageRange `json:"data,omitzero"`
	// Exidx is its table for Arm's unwinder.
	Exidx ImageRange `json:"exidx,omitzero"`
	// Init and Fini are its constructors and destructors, in the order to call them.
	Init  []Address `json:"init"`
	Start Address   `json:"start,omitempty"`
	Fini  []Address `json:"fini"`
	// Symbols are its global ones.
	Symbols []ImageSymbol `json:"symbols"`
	Imports []ImageSymbol `json:"imports"`
}

// An ImageSymbol is a definition or an import of an [ImageModule].
type ImageSymbol struct {
	Name    string  `json:"name"`
	Address Address `json:"address"`
	Size    uint64  `json:"size,omitempty"`
	// From is the module that supplies an import. It is empty for the host.
	From string `json:"from,omitempty"`
}

// An Address is written in JSON as a hexadecimal string, since many readers would
// round a 64-bit number.
type Address uint64

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) {
	return strconv.AppendUint(append(make([]byte, 0, 18), "0x"...), uint64(a), 16), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	v, err := strconv.ParseUint(string(text), 0, 64)
	*a = Address(v)
	return err
}

// Image returns the memory of a loader that was made [WithMemory]. A strong reference
// that is still pending is an [UndefinedError], unless allowPending is set.
//
// The start function of loose objects is their _start, or else their main. A call to a
// pending function goes to the host's tenon_pending_call(const char *name), if that
// is defined, and then traps.
func (l *Loader) Image(allowPending bool) (*Image, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	t, ok := l.target.(machine)
	switch {
	case !ok:
		return nil, errors.New("only a loader made WithMemory has an image")
	case len(l.modules) == 0:
		return nil, errors.New("no modules are loaded")
	}
	image := &Image{Version: hostfile.MapVersion, Machine: t.Arch.Name, Base: Address(t.Base)}
	image.ABI = t.Arch.Traits.Names()
	image.Pending = slices.DeleteFunc(l.Pending(), func(p Pending) bool { return link.IsEnd(p.Name) })
	if err := image.checkPending(); err != nil && !allowPending {
		return nil, err
	}
	whole, err := t.Image(entrySteps(l.history), finalisers(l.history))
	if err != nil {
		return nil, err
	}
	image.Bytes, image.Size, image.Entry = whole.Bytes, uint64(len(whole.Bytes)), Address(whole.Entry)
	image.arch, image.pageSize, image.segments = t.Arch, whole.PageSize, whole.Segments
	image.Finish = Address(whole.Finish)
	if t.Data != 0 {
		image.Data = ImageRange{Address(t.Data), whole.DataSize}
	}
	for _, m := range oldestFirst(l.modules) {
		image.addModule(m)
	}
	if err := image.supplyEnd(l, whole.End); err != nil {
		return nil, err
	}
	return image, nil
}

// supplyEnd gives _end its address in this image, and leaves it pending for the next.
func (i *Image) supplyEnd(l *Loader, end uint64) error {
	for name, waiters := range l.pending {
		if !link.IsEnd(name) {
			continue
		}
		for _, w := range waiters {
			edits, err := w.edits(end)
			if err != nil {
				return err
			}
			at := l.target.placement(w.module)
			for _, e := range edits {
				copy(i.Bytes[at.Base-uint64(i.Base)+at.Offset(e.Addr):], e.New)
			}
		}
	}
	return nil
}

func (i *Image) checkPending() error {
	e := &UndefinedError{}
	for _, p := range i.Pending {
		if !p.Weak {
			e.Module = cmp.Or(e.Module, p.Module)
			e.Symbols = append(e.Symbols, Undefined{Name: p.Name, File: p.Module})
		}
	}
	if len(e.Symbols) == 0 {
		return nil
	}
	return e
}

// entrySteps lists each call that an image's entry point makes.
func entrySteps(history []step) (steps []memory.Step) {
	for _, s := range history {
		if s.starts {
			steps = append(steps, memory.Step{Function: s.start, Args: s.args, HasStatus: s.format != sharedFormat})
			continue
		}
		for _, f := range s.image.Init {
			steps = append(steps, memory.Step{Function: f})
		}
	}
	return steps
}

// finalisers lists the destructors in the order to call them.
func finalisers(history []step) (functions []uint64) {
	for _, s := range slices.Backward(history) {
		if !s.starts {
			functions = append(functions, s.image.Fini...)
		}
	}
	return functions
}

func (i *Image) addModule(m *Module) {
	addresses := func(list []uint64) []Address {
		converted := make([]Address, len(list))
		for i, addr := range list {
			converted[i] = Address(addr)
		}
		return converted
	}
	entry := ImageModule{
		Name: m.name, ID: m.ID(), Address: Address(m.addr), Size: m.size,
		Init: addresses(m.image.Init), Start: Address(m.start), Fini: addresses(m.image.Fini),
		Symbols: []ImageSymbol{}, Imports: []ImageSymbol{},
	}
	region := m.region.(machineRegion)
	if at := region.Placement(); at.DataSize > 0 {
		entry.Data = ImageRange{Address(at.DataAddr), at.DataSize}
	}
	entry.Exidx = ImageRange{Address(m.image.Index), m.image.IndexSize}
	if table := m.symbols.Load(); table != nil {
		i.described = append(i.described, describedModule{region.Described, table})
		i.tables = append(i.tables, table)
		for s := range table.Exports() {
			entry.Symbols = append(entry.Symbols, ImageSymbol{Name: s.Name, Address: Address(s.Addr), Size: s.Size})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.imports)) {
		imported := ImageSymbol{Name: name, Address: Address(m.imports[name].addr)}
		if owner := m.imports[name].owner; owner != nil {
			imported.From = owner.name
		}
		entry.Imports = append(entry.Imports, imported)
	}
	i.Modules = append(i.Modules, entry)
}
