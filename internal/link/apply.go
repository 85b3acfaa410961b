package link

import (
	"debug/elf"
	"encoding/binary"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// Image describes a linked module. Nothing in it points into the inputs.
type Image struct {
	Symbols *Table
	// Init and Fini are the constructors and destructors, in the order to call them.
	Init, Fini []uint64
	// Preinit of Init come from a preinit array.
	Preinit int
	// IFuncs are to be resolved before any other code of the module runs.
	IFuncs []IFunc
	// Late has the references to each import whose address is not known yet.
	Late []LateImport
	// Rebase has the address of each word that holds an address in the image, if
	// the image is movable.
	Rebase []uint64
	// StaticTLS has the places in a library that lack its block's distance from the thread pointer.
	StaticTLS []LateSite
	// Frames is the address of the unwind tables, or 0.
	Frames uint64
	// FrameIndex is the address of .eh_frame_hdr in a shared object, or 0.
	FrameIndex uint64
	// Index is the address of .ARM.exidx, if IndexSize is not 0.
	Index, IndexSize uint64
	// Handle is the module's __dso_handle, or 0 if nothing uses it.
	Handle uint64
}

// IFunc is a function that is chosen at run time: what Resolver returns goes in Slot.
type IFunc struct{ Slot, Resolver uint64 }

// writer fills an image's memory.
type writer struct {
	*Plan
	Image
	memory    []byte
	placement Placement
	base, got uint64
	word      uint64
	// addresses has S for each symbol of the object at hand, or slowPath.
	addresses     []uint64
	late          lateSet
	lateNamesUsed uint64
	staticTLS     []reach
	plainRows     []arch.Reloc
}

// slowPath is no symbol's address, or if it is, merely costs that symbol time.
const slowPath = ^uint64(0)

// Apply links the module into memory, which holds at least Filled zero bytes and
// will be at address base. It can be called once.
func (p *Plan) Apply(memory []byte, base uint64, tls BindTLS) (*Image, error) {
	return p.ApplyAt(memory, Placement{Base: base}, tls)
}

// ApplyAt is Apply for a module whose variables may be apart from its code.
func (p *Plan) ApplyAt(memory []byte, at Placement, tls BindTLS) (*Image, error) {
	if at.DataAddr != 0 {
		p.moveData(at)
	}
	w := &writer{Plan: p, memory: memory, placement: at, base: at.Base, word: uint64(p.Arch.WordSize())}
	w.got, w.plainRows = w.addrOf(gotGroup), p.plainRelocs()
	if p.groups[lateNamesGroup].size > 0 {
		w.late = lateSet{make([]LateImport, 0, len(p.stubs)), make(map[uint32]int, len(p.stubs))}
	}
	w.Symbols = newTable(p.tableSize.entries, p.tableSize.names)
	w.placeSymbols()
	w.padFragments()
	most := 0
	for _, o := range p.objects {
		most = max(most, len(o.ids))
	}
	w.addresses = take[uint64](&p.scratch, most)
	var batch [batchSize]object.Reloc
	for _, o := range p.objects {
		w.copySections(o)
		w.findAddresses(o)
		if err := p.eachRelocated(o, func(at *relocated) error { return w.relocate(at, batch[:]) }); err != nil {
			return nil, err
		}
	}
	if err := w.bindTLS(tls); err != nil {
		return nil, err
	}
	w.listInitialisers()
	w.sortIndex()
	if p.groups[framesGroup].size > 0 {
		w.Frames = w.addrOf(framesGroup)
	}
	w.Late = w.late.imports
	image := w.Image
	return &image, nil
}

func (w *writer) addrOf(group uint32) uint64 { return w.base + w.groups[group].offset }

// from returns the memory from an address on.
func (w *writer) from(addr uint64) []byte { return w.memory[w.placement.Offset(addr):] }

func (w *writer) bytesOf(g *group) []byte {
	if g.size == 0 {
		return nil
	}
	return w.from(w.base + g.offset)[:g.size]
}

func (w *writer) putWord(addr, value uint64) { w.Arch.PutWord(w.from(addr), value) }

func (w *writer) copySections(o *input) {
	for i, id := range o.groupOf {
		s := &o.Sections[i]
		if data := o.Bytes(s); id != notLoaded && len(data) > 0 {
			copy(w.from(w.base+s.Addr), data)
		}
		if w.groups[id].isWrapped() {
			entry := s.Addr - uint64(len(w.Arch.Prologue))
			copy(w.memory[entry:], w.Arch.Prologue)
			copy(w.memory[s.Addr+s.Size:], w.Arch.Epilogue)
			w.groups[id].offset = entry
		}
	}
}

// findAddresses fills w.addresses for an object, and lists its local symbols.
func (w *writer) findAddresses(o *input) {
	var entry object.Symbol
	addresses := w.addresses[:len(o.ids)]
	addresses[0] = slowPath
	for i := 1; i < len(addresses); i++ {
		addresses[i] = slowPath
		if id := o.ids[i]; id != plainLocal {
			// An import that turns out to be too far away still gets to the slow path.
			s := &w.symbols.all[id]
			if !s.has(special) || s.state == imported && !s.has(viaStub) && !s.is(elf.STT_TLS) && !w.config.Movable {
				addresses[i] = s.value
			}
			continue
		}
		o.table.Read(i, &entry)
		if o.loads(entry.Section) {
			section := &o.Sections[entry.Section]
			addresses[i] = w.base + section.Addr + entry.Value
			if isListed(&entry) {
				w.Symbols.add(o.table.Names.At(entry.NameOffset), addresses[i], entry.Size, kindIn(section, entry.Type()), Local)
			}
		}
	}
}

func (w *writer) relocate(at *relocated, batch []object.Reloc) error {
	var memory []byte
	if len(at.code) > 0 {
		memory = w.from(w.base + at.section.Addr)[:len(at.code)]
	}
	origin := w.base + at.section.Addr
	addresses := w.addresses[:len(at.ids)]
	isWide := at.relocs.HasAddends && w.Arch.Is64 && w.Arch.Machine != elf.EM_RISCV
	narrow := narrowSection{writer: w, at: at, memory: memory, origin: origin}
	var paired []int64
	for start := 0; start < at.relocs.Len(); start += batchSize {
		batch := at.relocs.Read(start, batch)
		for i := 0; i < len(batch); i++ {
			if isWide {
				i += applyPlain(batch[i:], w.plainRows, addresses, memory, origin, w.got)
			} else {
				i += narrow.applyPlain(batch[i:], addresses)
			}
			if i == len(batch) {
				break
			}
			r := batch[i]
			s, err := w.settle(at, r)
			if err != nil {
				return err
			}
			if !at.relocs.HasAddends && s.operand != arch.Nothing {
				s.Addend = s.how.Addend(at.code[r.Offset:])
				if s.how.Pair != 0 {
					if paired == nil {
						paired = w.pairedAddends(at)
					}
					s.Addend = paired[start+i]
				}
			}
			switch s.operand {
			case arch.LowHalf:
				err = w.applyLowHalf(&s)
			case arch.Minuend:
				err = w.applyDifference(&s, start+i)
			case arch.Nothing, arch.Subtrahend:
			default:
				err = w.applySite(&s)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// plainRelocs returns the rows for applyPlain. In an image that moves, an absolute
// reference has to be listed or refused, so those rows are blank.
func (p *Plan) plainRelocs() []arch.Reloc {
	if !p.config.Movable {
		return p.Arch.Relocs
	}
	rows := make([]arch.Reloc, len(p.Arch.Relocs))
	for i, how := range p.Arch.Relocs {
		if !isAbsolute(&how) || how.Operand == arch.Nothing {
			rows[i] = how
		}
	}
	return rows
}

func isAbsolute(how *arch.Reloc) bool { return how.Base == arch.Zero || how.Base == arch.Region }

// applyPlain applies relocations that need only an address, up to the first that
// needs more or does not fit, and returns how many.
func applyPlain(batch []object.Reloc, rows []arch.Reloc, addresses []uint64, memory []byte, origin, got uint64) int {
	for i := range batch {
		r := batch[i]
		if uint(r.Type) >= uint(len(rows)) || uint(r.Symbol) >= uint(len(addresses)) || r.Offset >= uint64(len(memory)) {
			return i
		}
		how, addr, place := &rows[r.Type], addresses[r.Symbol], memory[r.Offset:]
		if !how.Direct() || addr == slowPath || len(place) < int(how.Size) {
			return i
		}
		v := how.Value(addr+uint64(r.Addend), origin+r.Offset, got)
		if !how.Fits(v) {
			return i
		}
		if how.Field == nil && how.Size == 4 {
			binary.LittleEndian.PutUint32(place, uint32(v))
		} else {
			how.Put(place, v)
		}
	}
	return len(batch)
}

// narrowSection is the state of applyPlain for the 32-bit machines and RISC-V, whose common
// relocations need a little more than an address.
type narrowSection struct {
	*writer
	at     *relocated
	memory []byte
	origin uint64
	// high is the latest high half, which is the one that most low halves name.
	high struct {
		isSet bool
		place uint64
		value int64
	}
}

func (n *narrowSection) applyPlain(batch []object.Reloc, addresses []uint64) int {
	rows, code := n.plainRows, n.at.code
	for i := range batch {
		r := batch[i]
		if uint(r.Type) >= uint(len(rows)) || uint(r.Symbol) >= uint(len(addresses)) || r.Offset >= uint64(len(code)) {
			return i
		}
		how, addr, place := &rows[r.Type], addresses[r.Symbol], n.memory[r.Offset:]
		switch {
		case how.Operand == arch.Nothing:
			continue
		case addr == slowPath || len(place) < int(how.Size):
			return i
		case how.Operand == arch.LowHalf && n.high.isSet && n.high.place == addr && r.Addend == 0:
			how.Put(place, n.high.value)
			continue
		case how.Operand == arch.Interwork && how.ToThumb && addr&1 != 0:
			addr--
		case !how.Direct() || how.Pair != 0 || how.Base == arch.Term:
			return i
		}
		addend := r.Addend
		if !n.at.relocs.HasAddends {
			addend = how.Addend(code[r.Offset:])
		}
		v := n.Arch.Wrap(how.Value(addr+uint64(addend), n.origin+r.Offset, n.got))
		if !holds(how, v) {
			return i
		}
		how.Put(place, v)
		if how.IsHighHalf {
			n.high.isSet, n.high.place, n.high.value = true, n.origin+r.Offset, v
		}
	}
	return len(batch)
}

// applySite is the slow path, which handles any relocation.
func (w *writer) applySite(s *site) error {
	target := &w.symbols.all[s.id]
	if target.state == discarded && s.operand != arch.GOTBase {
		return nil
	}
	if s.relaxed {
		s.Type, _ = w.Arch.Relax(w.memory[s.at.section.Addr:], s.Offset, s.Reloc, true)
	}
	addr, addend := w.addressOf(s), uint64(s.Addend)
	switch s.operand {
	case arch.Symbol:
		if target.state == late && !target.has(viaStub) {
			return w.deferSite(s)
		}
		if err := w.checkMovable(s, target); err != nil {
			return err
		}
		if absolute := w.asAbsolute(s, target, addr+addend); absolute != nil {
			s.how = absolute
		}
	case arch.Branch:
		return w.applyBranch(s, target, addr)
	case arch.GOTSlot:
		if target.slot == 0 {
			return object.ErrChanged
		}
		addr = w.slotOf(target)
		if w.Arch.SlotHoldsAddend && addend != 0 {
			return w.errorAt(s, "has the addend %d, which is not supported", s.Addend)
		}
	case arch.GOTBase:
		addr = w.got
	case arch.SymbolSize:
		addr = target.size
	case arch.TLSOffset:
	default:
		index, ok := w.tls.indexOf[w.tlsKey(s)]
		if !ok {
			return object.ErrChanged
		}
		if s.operand == arch.TLSStatic {
			w.staticTLS = append(w.staticTLS, reach{site: *s, section: *s.at})
			return nil
		}
		addr = w.tlsEntry(index)
		if w.Arch.SlotHoldsAddend {
			addend = 0
		}
	}
	return w.put(s, addr+addend)
}

// addressOf returns S.
func (w *writer) addressOf(s *site) uint64 {
	if s.id == plainLocal {
		return w.addresses[s.Symbol]
	}
	return w.symbols.all[s.id].value
}

func (w *writer) placeOf(s *site) uint64 { return w.base + s.at.section.Addr + s.Offset }

func (w *writer) value(s *site, target uint64) int64 {
	if s.how.Base == arch.Term {
		return int64(target) // its place may be wider than an address
	}
	return w.Arch.Wrap(s.how.Value(target, w.placeOf(s), w.got))
}

func (w *writer) put(s *site, target uint64) error {
	v := w.value(s, target)
	if !holds(s.how, v) {
		return w.errorAt(s, "%s", misfit(s.how, v))
	}
	s.how.Put(w.from(w.placeOf(s)), v)
	return nil
}

// checkMovable lists a reference that must change when the image moves, and
// refuses one that would have to but cannot.
func (w *writer) checkMovable(s *site, target *symbol) error {
	absolute := isAbsolute(s.how)
	switch {
	case !w.config.Movable || s.how.Base == arch.PageBits || absolute != target.inImage():
		return nil
	case !absolute:
		return w.errorAt(s, "measures the distance to a fixed address, which changes when the image moves; recompile with -fPIC")
	case !w.Arch.IsWord(s.how) || w.groups[s.at.groupOf[s.at.index]].access != Write:
		return w.errorAt(s, "puts an absolute address in %s, which cannot change when the image moves; recompile with -fPIC", describeSection(s.at.section))
	}
	w.Rebase = append(w.Rebase, w.placeOf(s))
	return nil
}

func describeSection(s *object.Section) string {
	if s.Flags&elf.SHF_EXECINSTR != 0 {
		return "code"
	}
	return "a constant or narrow field"
}
