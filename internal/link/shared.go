package link

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// Shared is a shared object that lacks only an address. It points into the input's
// bytes. Place and Relocate are apart so that a bundle's members can all be placed
// before any is relocated.
type Shared struct {
	Extent
	Arch   *arch.Arch
	Soname string
	Needed []string
	// RunPath is DT_RUNPATH, and RPath the older DT_RPATH, which dependencies inherit.
	RunPath, RPath string
	// NoDelete is set if the object must never be unloaded.
	NoDelete bool

	config  Config
	file    *object.File
	dynamic *object.Dynamic
	loads   []object.Segment
	low     uint64 // the address in the file that the image starts at
	// textRelocs is set if relocations may change read-only segments.
	textRelocs bool
	// symbolic is set if the object binds to its own symbols first.
	symbolic bool
	// After the file's own segments come stubs, with names, and then their slots.
	stubs, names, slots uint64
	stubsEnd, namesEnd  uint64

	memory  []byte
	base    uint64
	image   Image
	ifuncs  []uint32
	ifuncAt map[uint32]uint64 // the stub of each indirect function
}

// maxLoads is far more loadable segments than any linker writes.
const maxLoads = 64

// NewShared checks a shared object and works out the memory that it needs.
func NewShared(config Config, f *object.File) (s *Shared, err error) {
	s = &Shared{config: config, file: f}
	if f.IsSonyModule() {
		return nil, f.Errorf("is %s, which only the console's own loader can load", f.Kind())
	}
	if s.Arch, err = machineOf(f, config.Arch); err != nil {
		return nil, err
	}
	if f.Type != elf.ET_DYN {
		return nil, f.Errorf("is %s, so it cannot be loaded; link it with -shared", f.Kind())
	}
	if s.dynamic, err = f.Dynamic(); err != nil {
		return nil, err
	}
	if s.dynamic.IsExecutable() {
		return nil, f.Errorf("is an executable, so it cannot be loaded; link it with -shared")
	}
	if s.Arch.Dynamic.Relative == 0 {
		return nil, f.Errorf("shared objects are not supported on %s; link it with ld -r", s.Arch.Name)
	}
	s.Soname = strings.Clone(s.dynamic.Soname)
	for _, name := range s.dynamic.Needed {
		s.Needed = append(s.Needed, strings.Clone(name))
	}
	s.RunPath = s.dynamicString(elf.DT_RUNPATH)
	if s.RunPath == "" {
		s.RPath = s.dynamicString(elf.DT_RPATH)
	}
	flags, _ := s.dynamic.Value(elf.DT_FLAGS_1)
	s.NoDelete = flags&uint64(elf.DF_1_NODELETE) != 0
	s.textRelocs, s.symbolic = s.hasFlag(elf.DT_TEXTREL, elf.DF_TEXTREL), s.hasFlag(elf.DT_SYMBOLIC, elf.DF_SYMBOLIC)
	return s, s.layOut(cmp.Or(config.PageSize, s.Arch.PageSize))
}

func (s *Shared) dynamicString(tag elf.DynTag) string {
	offset, ok := s.dynamic.Value(tag)
	if !ok {
		return ""
	}
	return strings.Clone(s.dynamic.Symbols.Names.At(uint32(offset)))
}

// IsOrdinary reports whether the system's loader would set the object up as tenon does,
// and without any page that is both writable and executable.
func (s *Shared) IsOrdinary() bool {
	stack := s.file.SegmentOfType(elf.PT_GNU_STACK)
	if s.textRelocs || stack == nil || stack.Flags&elf.PF_X != 0 {
		return false
	}
	_, hasInit := s.lookup("__init")
	return !hasInit && s.Function("KModuleMain") == 0
}

// NeedsNewCode reports whether some executable pages cannot be mapped from the file.
func (s *Shared) NeedsNewCode() bool {
	return slices.ContainsFunc(s.Segments, func(segment Segment) bool {
		isMapped := slices.ContainsFunc(s.FileRanges, func(r FileRange) bool { return r.Segment == segment })
		return segment.Access == Execute && !isMapped
	})
}

// Head returns the start of the first segment, which tells one build from another.
func (s *Shared) Head() (addr uint64, data []byte) {
	const headersAndNotes = 1024
	data = s.file.SegmentBytes(&s.loads[0])
	return s.loads[0].Addr, data[:min(len(data), headersAndNotes)]
}

// Adopt takes the place of Place and Relocate, for an object that another loader has set
// up. Choose calls the resolver of an indirect function.
func (s *Shared) Adopt(bias uint64, choose func(resolver uint64) uint64) (base uint64, symbols *Table) {
	s.base, s.ifuncAt = bias+s.low, map[uint32]uint64{}
	for _, index := range s.ifuncs {
		s.ifuncAt[index] = choose(bias + s.dynamic.Symbols.At(int(index)).Value)
	}
	last := s.loads[len(s.loads)-1]
	s.Size = last.Addr + last.MemSize - s.low
	return s.base, &Table{unread: s}
}

// hasFlag looks for a flag and for the tag that older linkers write instead.
func (s *Shared) hasFlag(tag elf.DynTag, flag elf.DynFlag) bool {
	flags, _ := s.dynamic.Value(elf.DT_FLAGS)
	_, tagged := s.dynamic.Value(tag)
	return tagged || flags&uint64(flag) != 0
}

func (s *Shared) layOut(page uint64) error {
	s.Align, s.Window = page, Anywhere
	var edges []uint64
	for _, load := range s.file.Segments {
		if load.Type != elf.PT_LOAD || load.MemSize == 0 {
			continue
		}
		if load.FileSize > load.MemSize || load.Addr > MaxImageSize || load.MemSize > maxSize(s.Arch) ||
			load.Align > MaxAlign || load.Align&(load.Align-1) != 0 || len(s.loads) == maxLoads {
			return s.file.Errorf("damaged segment at %#x: size %d, %d in the file, alignment %d", load.Addr, load.MemSize, load.FileSize, load.Align)
		}
		s.loads = append(s.loads, load)
		s.Align = max(s.Align, load.Align)
		edges = append(edges, load.Addr&^(page-1), object.AlignUp(load.Addr+load.MemSize, page))
	}
	if len(s.loads) == 0 {
		return s.file.Errorf("has nothing to load")
	}
	s.low, s.Size = slices.Min(edges)&^(s.Align-1), slices.Max(edges)
	var relro Window
	if r := s.file.SegmentOfType(elf.PT_GNU_RELRO); r != nil && r.Addr >= s.low && r.Addr <= s.Size && r.MemSize <= s.Size-r.Addr {
		relro = Window{r.Addr &^ (page - 1), (r.Addr + r.MemSize) &^ (page - 1)}
		edges = append(edges, relro.Low, relro.High)
	}
	s.Size -= s.low
	edges = slices.Compact(slices.Sorted(slices.Values(append(edges, s.low))))
	for i, start := range edges[:len(edges)-1] {
		if err := s.addPages(start, edges[i+1], relro); err != nil {
			return err
		}
	}
	for _, load := range s.loads {
		s.Filled = max(s.Filled, load.Addr+load.FileSize-s.low)
	}
	s.addStubPages(page)
	if s.Size > maxSize(s.Arch) {
		return tooMuchMemory(s.Arch, s.file.Name)
	}
	return nil
}

// addPages adds the pages from start to end, with the rights of all that is on them.
func (s *Shared) addPages(start, end uint64, relro Window) error {
	var flags elf.ProgFlag
	var on []object.Segment
	for _, load := range s.loads {
		if load.Addr < end && load.Addr+load.MemSize > start {
			flags |= load.Flags
			on = append(on, load)
		}
	}
	segment := Segment{Offset: start - s.low, Size: end - start, Access: Read}
	switch {
	case len(on) == 0:
		segment.Access = NoAccess
	case flags&elf.PF_X != 0 && flags&elf.PF_W != 0:
		return s.file.Errorf("has code and writable data on the page at %#x, and tenon never maps a page both writable and executable; "+
			"start the data on a new page in the linker script", start)
	case flags&elf.PF_X != 0:
		segment.Access = Execute
	case flags&elf.PF_W != 0 && !relro.Holds(start, end-start):
		segment.Access = Write
	}
	s.Segments = append(s.Segments, segment)
	if len(on) == 1 && flags&elf.PF_W == 0 && !s.textRelocs && on[0].FileSize == on[0].MemSize {
		if at := on[0].Offset + start - on[0].Addr; at%cmp.Or(s.config.PageSize, s.Arch.PageSize) == 0 && at < uint64(len(s.file.Data)) {
			s.FileRanges = append(s.FileRanges, FileRange{segment, at})
		}
	}
	return nil
}

// addStubPages makes room for a stub for each indirect function, whose address has
// to be known before its resolver can run, and for each import that may be late.
func (s *Shared) addStubPages(page uint64) {
	var count, names uint64
	var entry object.Symbol
	for i := 1; i < s.dynamic.Symbols.Len(); i++ {
		s.dynamic.Symbols.Read(i, &entry)
		switch undefined := entry.Section == object.SectionUndefined; {
		case undefined && s.config.Trap != nil:
			count, names = count+1, names+uint64(len(s.dynamic.Symbols.Name(entry)))+1
		case !undefined && entry.Type() == object.TypeIFunc:
			count++
			s.ifuncs = append(s.ifuncs, uint32(i))
		}
	}
	if count == 0 {
		return
	}
	s.stubs = s.Size
	s.names = s.stubs + count*s.Arch.StubSize
	s.stubsEnd, s.namesEnd = s.names, s.names+names
	s.slots = object.AlignUp(s.namesEnd, page)
	s.Filled = s.slots + 2*count*uint64(s.Arch.WordSize())
	s.Size = object.AlignUp(s.Filled, page)
	s.Segments = append(s.Segments, Segment{s.stubs, s.slots - s.stubs, Execute}, Segment{s.slots, s.Size - s.slots, Write})
}

// nextStub returns the offsets of an unused stub and its pair of slots.
func (s *Shared) nextStub() (stub, slot uint64) {
	stub, slot = s.stubs, s.slots
	s.stubs, s.slots = stub+s.Arch.StubSize, slot+2*uint64(s.Arch.WordSize())
	return stub, slot
}

// Bias is what has to be added to an address in the file, once it is placed.
func (s *Shared) Bias() uint64 { return s.base - s.low }

// Place copies the segments into memory, which holds Size zero bytes and will be at
// address base, and returns the symbols. With mapped, FileRanges are there already.
func (s *Shared) Place(memory []byte, base uint64, mapped bool) *Table {
	s.memory, s.base = memory, base
	for _, load := range s.loads {
		start, data := load.Addr-s.low, s.file.SegmentBytes(&load)
		for _, r := range s.FileRanges {
			if mapped && r.Offset < start+uint64(len(data)) && r.Offset+r.Size > start {
				before := max(r.Offset, start) - start
				copy(memory[start:], data[:before])
				skip := min(r.Offset+r.Size-start, uint64(len(data)))
				start, data = start+skip, data[skip:]
			}
		}
		copy(memory[start:], data)
	}
	for _, index := range s.ifuncs {
		entry := s.dynamic.Symbols.At(int(index))
		s.addIFunc(index, &entry)
	}
	s.image.Symbols = &Table{unread: s}
	return s.image.Symbols
}

func (s *Shared) addIFunc(index uint32, entry *object.Symbol) {
	stub, slot := s.nextStub()
	s.Arch.Stub(s.memory[stub:][:s.Arch.StubSize], s.base+stub, s.base+slot)
	s.image.IFuncs = append(s.image.IFuncs, IFunc{Slot: s.base + slot, Resolver: s.Bias() + entry.Value})
	if s.ifuncAt == nil {
		s.ifuncAt = map[uint32]uint64{}
	}
	s.ifuncAt[index] = s.base + stub
}

// loadAt returns the segment that holds size bytes at an address in the file, or nil.
func (s *Shared) loadAt(addr, size uint64) *object.Segment {
	for i := len(s.loads) - 1; i >= 0; i-- { // the data comes last
		if load := &s.loads[i]; (Window{load.Addr, load.Addr + load.MemSize}).Holds(addr, size) {
			return load
		}
	}
	return nil
}

// bytesAt returns the memory at an address in the file, or nil if it is not all loaded.
func (s *Shared) bytesAt(addr, size uint64) []byte {
	if s.loadAt(addr, size) == nil {
		return nil
	}
	return s.memory[addr-s.low:][:size]
}
