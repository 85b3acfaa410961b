package tenon

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"tenon/internal/arch"
	"tenon/internal/boot"
	"tenon/internal/link"
	"tenon/internal/object"
)

// imageVersion is that of an Image's JSON form. Fields may be added without changing it.
const imageVersion = 1

// An Image is the loaded modules as one block of another machine's memory. As JSON
// it is the image's map.
type Image struct {
	Version int     `json:"version"`
	Machine string  `json:"machine"`
	Base    Address `json:"base"`
	Size    uint64  `json:"size"`
	// Entry is a C function, int (void). It runs the modules' constructors and start
	// functions in order, and returns the first status that is not 0.
	Entry   Address       `json:"entry"`
	Modules []ImageModule `json:"modules"`
	Pending []Pending     `json:"pending"`
	// Bytes go at Base. They include the zero-filled data.
	Bytes []byte `json:"-"`

	arch     *arch.Arch
	pageSize uint64
	segments []link.Segment // by offset in Bytes
	tables   []*link.Table
}

// An ImageModule is a module in an [Image].
type ImageModule struct {
	Name    string  `json:"name"`
	ID      string  `json:"id"`
	Address Address `json:"address"`
	Size    uint64  `json:"size"`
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
	t, ok := l.target.(*memoryTarget)
	switch {
	case !ok:
		return nil, errors.New("only a loader made WithMemory has an image")
	case len(l.modules) == 0:
		return nil, errors.New("no modules are loaded")
	}
	image := &Image{
		Version: imageVersion, Machine: t.arch.Name, Base: Address(t.Base), Entry: Address(t.bootSymbol(boot.Entry)),
		Pending: l.Pending(), arch: t.arch, pageSize: cmp.Or(t.PageSize, t.arch.PageSize),
	}
	if err := image.checkPending(); err != nil && !allowPending {
		return nil, err
	}
	stepsAt := object.AlignUp(t.regions[len(t.regions)-1].end(), image.pageSize)
	steps := t.stepTable(l.history, stepsAt)
	image.Size = stepsAt - t.Base + uint64(len(steps))
	if end := stepsAt + uint64(len(steps)); end < stepsAt || !t.arch.Is64 && end > 1<<32 {
		return nil, fmt.Errorf("%d bytes at %#x pass the end of the address space", image.Size, t.Base)
	}
	image.Bytes = make([]byte, image.Size)
	for _, r := range t.regions {
		copy(image.Bytes[r.addr-t.Base:], r.bytes[:r.used()])
		for _, s := range r.extent.Segments {
			s.Offset += r.addr - t.Base
			image.segments = append(image.segments, s)
		}
	}
	copy(image.Bytes[stepsAt-t.Base:], steps)
	// Writable, as a program's arguments are.
	image.segments = append(image.segments, link.Segment{Offset: stepsAt - t.Base, Size: uint64(len(steps)), Access: link.Write})
	for _, m := range oldestFirst(l.modules) {
		image.addModule(m)
	}
	code := image.Bytes[t.boot.addr-t.Base:]
	return image, errors.Join(t.supplyStartCode(code, boot.Steps, stepsAt), t.supplyStartCode(code, boot.Hook, t.hook()))
}

// used is the length of the part that may hold something other than zeros.
func (r *memoryRegion) used() uint64 {
	if r.target.RAM != nil {
		return r.extent.Size
	}
	return r.extent.Filled
}

func (i *Image) checkPending() error {
	e := &UndefinedError{}
	for _, p := range i.Pending {
		if !p.Weak {
			e.Module, e.Symbols = cmp.Or(e.Module, p.Module), append(e.Symbols, Undefined{Name: p.Name, File: p.Module})
		}
	}
	if len(e.Symbols) == 0 {
		return nil
	}
	return e
}

// stepTable returns the calls that the start code makes, followed by their arguments.
func (t *memoryTarget) stepTable(steps []step, base uint64) []byte {
	type call struct {
		function uint64
		module   *Module // if it takes the module's arguments
	}
	var calls []call
	for _, s := range steps {
		if s.starts {
			calls = append(calls, call{s.start, s.Module})
			continue
		}
		for _, f := range s.image.Init {
			calls = append(calls, call{function: f})
		}
	}
	const wordsPerCall = 4
	table := make([]byte, (len(calls)+1)*wordsPerCall*t.arch.WordSize())
	for i, c := range calls {
		words := [wordsPerCall]uint64{c.function}
		if m := c.module; m != nil {
			words[1], words[2] = uint64(len(m.args)), base+uint64(len(table))
			if table = t.appendArgv(table, base, m.args); m.format != sharedFormat {
				words[3] = 1
			}
		}
		for j, word := range words {
			t.arch.PutWord(table[(i*wordsPerCall+j)*t.arch.WordSize():], word)
		}
	}
	return table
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
	if table := m.symbols.Load(); table != nil {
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
