package relink

// arm64 code forms an address from its page and the low bits, and both take the same addend, so a
// distance from an anchor needs nothing special. A call that is out of range goes through a stub that
// the loader makes. That stub jumps through a register, so under BTI even a direct call needs a landing.

import (
	"debug/elf"
	_ "embed" // for the guard
	"encoding/binary"
	"slices"

	"tenon/internal/object"
	"tenon/kmod"
)

type arm64 struct{}

//go:embed guard/aarch64.o
var arm64Object []byte

var arm64Pieces = embedded(&arm64Object)

func (arm64) pieces() *file { return arm64Pieces() }

// adapt gives a module the slots of a global offset table. Compilers load the address of a weak
// import from one, since no page is within reach of NULL, but the loader makes none.
func (arm64) adapt(f *file) {
	const slotSection, slotSize = ".rodata.tenon", 8
	direct := map[elf.R_AARCH64]elf.R_AARCH64{
		elf.R_AARCH64_ADR_GOT_PAGE:     elf.R_AARCH64_ADR_PREL_PG_HI21,
		elf.R_AARCH64_LD64_GOT_LO12_NC: elf.R_AARCH64_LDST64_ABS_LO12_NC,
	}
	slots := map[uint32]uint32{}
	for _, r := range slices.Collect(f.References()) {
		kind, isSlot := direct[elf.R_AARCH64(r.Type)]
		if !isSlot || r.Addend != 0 || f.Home(r.Symbol) != nil {
			continue
		}
		if slots[r.Symbol] == 0 {
			at := f.findOrAdd(slotSection, elf.SHF_ALLOC)
			start := uint64(len(f.Contents(slotSection)))
			f.Sections[at].Data = slices.Concat(f.Contents(slotSection), make([]byte, slotSize))
			table := f.RelocsOf(at)
			table.Relocs = append(table.Relocs, object.Reloc{Offset: start, Type: f.arch.Word, Symbol: r.Symbol})
			slot := f.Define("tenon_slot_"+f.Symbols[r.Symbol].Name, at, start)
			f.Symbols[slot].Info, f.Symbols[slot].Size = elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT), slotSize
			slots[r.Symbol] = slot
		}
		r.Type, r.Symbol = uint32(kind), slots[r.Symbol]
	}
}

func (arm64) bias(reference) uint64 { return 0 }

// An entry of .altinstructions has two distances, a feature and two lengths. If the second length is
// zero, the second distance is not to a replacement, but to a function that the kernel calls to patch.
const (
	arm64AlternativeSize = 12
	arm64ReplacementAt   = 4
)

// startsFragment finds the replacements, which follow the last function of their section.
func (arm64) startsFragment(r reference, _ spot) bool {
	return r.In.Name == alternativesTable && r.Offset%arm64AlternativeSize == arm64ReplacementAt
}

func (arm64) enterAlternative(w *walk, r reference) {
	rest := spot{r.In, r.Offset}.bytes(arm64AlternativeSize - arm64ReplacementAt)
	isCallback := r.Offset%arm64AlternativeSize == arm64ReplacementAt && rest != nil && rest[len(rest)-1] == 0
	if isCallback || len(r.In.Data)%arm64AlternativeSize != 0 {
		w.follow(r)
	}
}

func (arm64) visitCode(w *walk, code part) {
	p := w.parts[code.in]
	for at := object.AlignUp(code.start, 4); at+4 <= code.end; at += 4 {
		distance, ok := arm64Distance(binary.LittleEndian.Uint32(code.in.Data[at:]))
		if ok && !p.isRelocated(at) {
			w.reach(spot{code.in, at + uint64(distance)})
		}
	}
	// Compilers take the address of one place in a section of data, and get to its neighbours from there.
	const before, after = 256, 4096
	relocs := p.from(code.start)
	for i := 0; i < len(relocs) && relocs[i].Offset < code.end; i++ {
		anchor := w.target(reference{Reloc: &relocs[i], In: code.in})
		if anchor.in != nil && !anchor.in.IsCode() && w.Symbols[relocs[i].Symbol].Type() == elf.STT_SECTION {
			w.reachAll(part{anchor.in, anchor.at - min(anchor.at, before), anchor.at + after})
		}
	}
}

// arm64Distance returns where an instruction leads from its own address, if it names a place that way.
func arm64Distance(instruction uint32) (distance int64, ok bool) {
	signed := func(from, width int) int64 { return int64(int32(instruction<<(32-from-width)) >> (32 - width)) }
	switch {
	case instruction&0x7c000000 == 0x14000000: // b, bl
		return 4 * signed(0, 26), true
	case instruction&0xff000000 == 0x54000000, // b.cond
		instruction&0x7e000000 == 0x34000000, // cbz, cbnz
		instruction&0x3b000000 == 0x18000000: // ldr of a literal
		return 4 * signed(5, 19), true
	case instruction&0x7e000000 == 0x36000000: // tbz, tbnz
		return 4 * signed(5, 14), true
	case instruction&0x9f000000 == 0x10000000: // adr
		return 4*signed(5, 19) + int64(instruction>>29&3), true
	}
	return 0, false
}

// isARM64Landing reports whether code starts with what both a call and a stub may land on.
func isARM64Landing(code []byte) bool {
	const btiC, btiJC, paciasp, pacibsp = 0xd503245f, 0xd50324df, 0xd503233f, 0xd503237f
	landings := []uint32{btiC, btiJC, paciasp, pacibsp}
	return len(code) >= 4 && slices.Contains(landings, binary.LittleEndian.Uint32(code))
}

// checksLandings goes by the module where there is no config: one that is compiled for a kernel
// with BTI has a landing at each of its global functions.
func (arm64) checksLandings(module *file, _ *kmod.SymbolMap, config configLookup) bool {
	if bti, err := config("CONFIG_ARM64_BTI_KERNEL"); err == nil {
		return bti != ""
	}
	for i, s := range module.Symbols {
		start := spot{module.Home(uint32(i)), s.Value}.bytes(4)
		if s.Type() == elf.STT_FUNC && s.Bind() == elf.STB_GLOBAL && start != nil && !isARM64Landing(start) {
			return false
		}
	}
	return true
}

func (arm64) landings(image *object.File) (found []uint64) {
	code := image.Section(".text")
	for at, data := 0, image.Bytes(code); at < len(data); at += 4 {
		if isARM64Landing(data[at:]) {
			found = append(found, code.Addr+uint64(at))
		}
	}
	return found
}

func (arm64) useOf(reference) use { return indirectCall }

func (arm64) lacksLanding(r reference) *refusal {
	return refuse(kindSealed, doWithout,
		"is used at %s+%#x, but BTI may not let a module call it, even directly", r.In.Name, r.Offset)
}
