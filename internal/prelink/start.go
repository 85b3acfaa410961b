package prelink

// The data for package image, and for support/image.c in package native.

import (
	"debug/elf"
	"slices"

	"tenon/internal/link"
	"tenon/internal/native/image"
	"tenon/internal/object"
)

// The fields of struct start.
const (
	unpatchedField = iota + 1
	selfField
	sizeField
	nameField
	ifuncsField
	initField
	finiField
	symbolsField
	countField
	namesField
)

func (l *linker) field(index int) uint64 {
	return l.address("tenon_start") + uint64(index*l.Arch.WordSize())
}

func (o *output) addStart() error {
	o.tag(image.TagVersion, image.Version)
	o.tag(image.TagTable, o.base+o.address(image.TableSymbol))
	o.tag(image.TagStart, o.base+o.field(0))
	o.tag(elf.DT_INIT, o.base+o.address(startSymbol))

	set := func(field int, value uint64) { o.PutWord(o.memory[o.field(field):], value) }
	list := func(addresses []uint64) uint64 {
		start := o.addWords()
		for _, addr := range addresses {
			o.addWords(o.base + addr)
		}
		o.addWords(0)
		return start
	}
	var ifuncs []uint64
	for _, f := range o.linked.IFuncs {
		ifuncs = append(ifuncs, f.Slot, f.Resolver)
	}
	fini := slices.Clone(o.linked.Fini)
	slices.Reverse(fini) // as atexit does again
	set(unpatchedField, uint64(len(o.linked.StaticTLS)))
	set(selfField, o.base+o.field(0))
	set(sizeField, o.base+o.plan.Size)
	set(ifuncsField, list(ifuncs))
	set(initField, list(o.linked.Init))
	set(finiField, list(fini))
	set(nameField, o.addWords())
	o.extra = append(o.extra, o.Name...)
	o.extra = append(o.extra, make([]byte, o.WordSize()-len(o.Name)%o.WordSize())...)
	return o.addPatches()
}

// patchFor says how each machine's code holds a distance from the thread pointer.
func patchFor(machine elf.Machine, kind uint32) (image.Patch, bool) {
	const immediate12 = 0xfff << 10
	switch {
	case machine == elf.EM_X86_64:
		return image.Patch{Mask: 1<<32 - 1}, elf.R_X86_64(kind) == elf.R_X86_64_TPOFF32
	case elf.R_AARCH64(kind) == elf.R_AARCH64_TLSLE_ADD_TPREL_HI12:
		return image.Patch{Shift: 12, Position: 10, Mask: immediate12}, true
	}
	return image.Patch{Position: 10, Mask: immediate12}, elf.R_AARCH64(kind) == elf.R_AARCH64_TLSLE_ADD_TPREL_LO12_NC
}

func (o *output) addPatches() error {
	if len(o.linked.StaticTLS) == 0 {
		return nil
	}
	slot := o.addWords(0)
	o.relocate(slot, o.Arch.Dynamic.TLSStatic, 0, 0)
	o.tag(image.TagPatches, o.addWords())
	for _, site := range o.linked.StaticTLS {
		p, ok := patchFor(o.Machine, site.Type)
		if !ok || o.plan.AccessAt(site.Addr) != link.Execute {
			return o.notPIC(site, "a thread-local variable")
		}
		o.addWords(o.base+site.Addr, slot, uint64(site.Addend), p.Shift, p.Position, p.Mask)
	}
	o.addWords(0, 0, 0, 0, 0, 0)
	return nil
}

// locateSymbols tells the start code where the finished file has its symbol table.
func (o *output) locateSymbols(data []byte) error {
	f, err := object.Parse(o.Name, data)
	if err != nil {
		return err
	}
	table := f.SectionOfType(elf.SHT_SYMTAB)
	set := func(field int, value uint64) { f.PutWord(f.BytesFrom(o.base+o.field(field)), value) }
	set(symbolsField, table.Offset)
	set(countField, table.Size/table.EntrySize)
	set(namesField, f.Sections[table.Link].Offset)
	return nil
}
