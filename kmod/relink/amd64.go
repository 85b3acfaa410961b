package relink

import (
	"bytes"
	_ "embed" // for the guard
	"encoding/binary"
	"slices"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/kmod"
)

type amd64 struct{}

//go:embed guard/x86_64.o
var amd64Object []byte

var amd64Pieces = embedded(&amd64Object)

func (amd64) pieces() *file { return amd64Pieces() }

func (amd64) adapt(*file) {}

// bias allows for distances being from the end of their instruction.
func (amd64) bias(r reference) uint64 {
	if r.In.IsCode() && isRelative(arch.X86_64, r.Type) {
		return 4
	}
	return 0
}

func (amd64) startsFragment(r reference, to spot) bool {
	isReplacement := to.in.Name == ".altinstr_replacement" && r.In.Name == alternativesTable
	isFeatureTest := to.in.Name == ".altinstr_aux" && r.In.IsCode()
	return isReplacement || isFeatureTest
}

// enterAlternative reads the pointer of a "call *pointer(%rip)", as the kernel does to
// make the call direct.
func (amd64) enterAlternative(w *walk, r reference) {
	const callThroughPointer = "\xff\x15"
	if site := w.target(r); string(site.bytes(2)) == callThroughPointer {
		w.touchFields(site, 2)
	}
}

// visitCode finds the calls, jumps and addresses within a section, which have no relocations.
// It decodes no instructions, and takes any bytes for one that could be.
func (amd64) visitCode(w *walk, v part) {
	p, code := w.parts[v.in], v.in.Data
	for at := v.start + 1; at < v.end; at++ {
		kind := arch.X86_64.DistanceAfter(code[v.start:at])
		if kind == arch.ShortJump {
			if near := (spot{v.in, at + 1 + uint64(int8(code[at]))}); w.mayStartFunction(near) {
				w.reach(near)
			}
			continue
		}
		if kind == arch.NoDistance || at+4 > v.end || p.isRelocated(at) {
			continue
		}
		distance := int32(binary.LittleEndian.Uint32(code[at:]))
		far := spot{v.in, at + 4 + uint64(distance)}
		if kind == arch.LongJump || w.mayStartFunction(far) { // assembly may jump into the middle of a function
			w.reach(far)
		}
	}
}

// mayStartFunction is also true wherever no symbol is, since strip removes those of
// static functions.
func (w *walk) mayStartFunction(s spot) bool {
	if s.bytes(1) == nil {
		return false
	}
	p := w.parts[s.in]
	start, _ := p.around(s.at)
	_, named := p.starts[start]
	return p.starts[s.at] || !named && len(p.starts) > 0
}

const sealsSection = ".ibt_endbr_seal"

func (amd64) checksLandings(_ *file, symbols *kmod.SymbolMap, config configLookup) bool {
	hasSeals := slices.ContainsFunc(symbols.Sections, func(s kmod.Section) bool { return s.Name == sealsSection })
	ibt, unknown := config("CONFIG_X86_KERNEL_IBT")
	if unknown == nil {
		return hasSeals || ibt != ""
	}
	return hasSeals || symbols.Lookup("__ibt_endbr_seal") != nil || symbols.Lookup("ibt_save") != nil
}

// landings finds each endbr64 that the kernel does not seal as it boots.
func (m amd64) landings(image *object.File) (found []uint64) {
	seals, code := image.Section(sealsSection), image.Section(".text")
	if seals == nil || code == nil {
		return nil
	}
	sealed := map[uint64]bool{}
	for at, data := uint64(0), image.Bytes(seals); at+4 <= uint64(len(data)); at += 4 {
		sealed[seals.Addr+at+uint64(int32(image.Uint32(data[at:])))] = true
	}
	endbr := m.pieces().Contents(".landing")[:4]
	for at, data := 0, image.Bytes(code); ; at += len(endbr) {
		distance := bytes.Index(data[at:], endbr)
		if distance < 0 {
			return found
		}
		at += distance
		if !sealed[code.Addr+uint64(at)] {
			found = append(found, code.Addr+uint64(at))
		}
	}
}

func (amd64) useOf(r reference) use {
	switch x86, code := arch.X86_64, r.In.Data; {
	case !r.In.IsCode():
	case isRelative(x86, r.Type) && r.Offset <= uint64(len(code)) && x86.IsBranch(code, r.Offset):
		return directCall
	case x86.TestsAddress(code, *r.Reloc):
		return nullTest
	}
	return indirectCall
}

func (amd64) lacksLanding(r reference) *refusal {
	return refuse(kindSealed, "Call it directly, or point to a function of the module's that does.",
		"has its address taken at %s+%#x, but IBT may not let it be called through a pointer", r.In.Name, r.Offset)
}
