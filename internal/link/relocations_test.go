package link_test

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
)

const (
	base  = 0x10100000
	field = 0x18 // the offset of the place in .text
	// elsewhere is where the sections go that a comparison has no interest in.
	elsewhere = base + 0x40000
)

// Every row of every table is compared with ld. Its operand picks the way to do so,
// and one for which there is none fails.
func TestEveryRelocationAgreesWithLd(t *testing.T) {
	for _, m := range []machine{x86_64, i386, aarch64, o32, n32, eabi64} {
		for kind := range uint32(len(m.Relocs)) {
			if m.Reloc(kind).Operand == arch.Unknown {
				continue
			}
			t.Run(m.Name+"/"+m.RelocName(kind), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(uint64(kind), 1))
				c := comparison{m, t, kind, m.Reloc(kind), random, random.Uint64()}
				switch c.how.Operand {
				case arch.Symbol, arch.Branch, arch.GOTBase, arch.SymbolSize, arch.TLSOffset, arch.TLSStatic:
					c.compareValues()
				case arch.GOTSlot:
					c.compareSlot(m.Dynamic.GlobalData, 0x12345678)
				case arch.TLSStaticSlot:
					c.compareSlot(m.Dynamic.TLSStatic, m.threadOffset+int64(link.StaticTLS))
				case arch.TLSIndex, arch.TLSModule:
					c.compareSlot(m.Dynamic.TLSModule, m.threadOffset+int64(link.IndexedTLS))
				case arch.TLSDescriptor:
					c.compareSlot(m.Dynamic.TLSDescriptor, m.threadOffset+int64(link.DescribedTLS))
				case arch.Nothing:
					c.compareMarker()
				default:
					t.Fatalf("no case for operand %d", c.how.Operand)
				}
			})
		}
	}
}

// comparison is that of one relocation type.
type comparison struct {
	machine
	*testing.T
	kind   uint32
	how    *arch.Reloc
	random *rand.Rand
	noise  uint64 // what the place holds at first
}

// object has the relocation, against target, amid bits that it must leave alone.
func (c comparison) object(target symbol, addend int64) []byte {
	code := bytes.Repeat([]byte{0x90}, 2*field)
	for i := range c.how.Size {
		code[field+i] = byte(c.noise >> (8 * i))
	}
	if c.how.Base == arch.Region {
		code[field+3] = 0x0c // jal
	} else if strings.Contains(c.RelocName(c.kind), "MOVW_TPREL") {
		copy(code[field:], "\x03\x00\x80\xd2") // movz x3, #0, since lld only adds bits
	}
	relocs := []object.Reloc{{Offset: field, Type: c.kind, Symbol: 2, Addend: addend}}
	if c.how.Operand == arch.GOTBase {
		relocs[0].Symbol = 1
	}
	if c.how.Pair != 0 {
		relocs = append(relocs, object.Reloc{Offset: field + 8, Type: c.how.Pair, Symbol: 2, Addend: addend})
	}
	if !c.rela {
		for _, r := range relocs {
			c.Reloc(r.Type).Put(code[r.Offset:], addend)
		}
	}
	return c.handmade(".text", code, []symbol{{name: "_GLOBAL_OFFSET_TABLE_"}, target}, relocs)
}

// link adds an object whose symbol "got" holds the address of tenon's GOT.
func (c comparison) link(config link.Config, objects ...[]byte) (linked, error) {
	symbols := []symbol{{name: "_GLOBAL_OFFSET_TABLE_"}, {name: "got", section: codeSection}}
	probe := c.handmade("other", make([]byte, 8), symbols, []object.Reloc{{Type: c.Word, Symbol: 1}})
	return c.tenon(base, config, append(objects, probe)...)
}

func (c comparison) mustLink(config link.Config, objects ...[]byte) (l linked, got uint64) {
	c.Helper()
	l, err := c.link(config, objects...)
	if err != nil {
		c.Fatal(err)
	}
	return l, c.Format.Word(l.at(l.addr(c.T, "got")))
}

// layout puts .text at base, and the parts of the GOT where asked.
func layout(at map[string]uint64) string {
	script := fmt.Sprintf(".text %#x : { *(.text) }\n", base)
	for i, name := range []string{".tbss", ".other", ".got", ".got.plt"} {
		addr, ok := at[name]
		if !ok {
			addr = elsewhere + uint64(i)*0x1000
		}
		script += fmt.Sprintf("%s %#x : { *(%[1]s) }\n", name, addr)
	}
	return script
}

// ldDeparts lists the values at which GNU ld 2.40 departs from the psABI. It lets
// narrow fields lose a bit, and takes some signed ones for unsigned.
var ldDeparts = map[string]string{
	"R_X86_64_8": "below", "R_X86_64_16": "below", "R_X86_64_PC16": "below above",
	"R_386_8": "below", "R_386_16": "below",
	"R_AARCH64_ABS16": "lowest negative", "R_AARCH64_ABS32": "lowest negative",
	"R_AARCH64_TLSLE_MOVW_TPREL_G0": "below lowest negative above",
	"R_AARCH64_TLSLE_MOVW_TPREL_G1": "below lowest negative above",
	"R_AARCH64_TLSLE_MOVW_TPREL_G2": "below lowest negative",
}

// judge returns the comparison as the other linker gets it, for the value of that name.
func (c comparison) judge(value string) comparison {
	switch name := c.RelocName(c.kind); {
	case strings.Contains(ldDeparts[name], value), name == "R_AARCH64_PLT32" && value == "positive":
		c.ld = "ld.lld-19"
	case name == "R_AARCH64_PLT32": // ld lacks it, and lld evades its limits with a thunk
		c.kind = uint32(elf.R_AARCH64_PREL32)
	case name == "R_X86_64_DTPOFF64":
		c.notCode = true // ld asserts that
	}
	return c
}

var overflow = regexp.MustCompile("truncated to fit|out of range")

// compareValues tries values all over the field's range, and just outside it.
func (c comparison) compareValues() {
	target, operand, flags := symbol{name: "target", section: codeSection}, uint64(base), ""
	switch c.how.Operand {
	case arch.TLSOffset:
		target.section, target.kind, operand, flags = threadSection, elf.STT_TLS, 0, "-shared"
	case arch.TLSStatic:
		target.section, target.kind, operand = threadSection, elf.STT_TLS, uint64(c.threadOffset)
	case arch.SymbolSize:
		operand = symbolSize
	}
	got := uint64(elsewhere)
	if c.how.Operand == arch.GOTBase || c.how.Base == arch.GOT {
		_, got = c.mustLink(link.Config{}, c.object(target, 0))
	}
	if c.how.Operand == arch.GOTBase {
		operand = got
	}

	step := int64(1) << c.how.AlignBits
	if c.how.Base == arch.Page {
		step = 4096
	}
	values := map[string]int64{"large": int64(c.random.Uint64()) &^ (step - 1), "negative": -0x7654 &^ (step - 1)}
	low, high := c.how.Min, c.how.Max&^(step-1)
	if c.how.Checked() {
		values = map[string]int64{
			"below": low - step, "lowest": low, "highest": high, "above": high + step,
			"positive": c.random.Int64N(high) &^ (step - 1),
		}
		if low < 0 {
			values["negative"] = (low + c.random.Int64N(-low)) &^ (step - 1)
		}
	}
	for name, value := range values {
		addend := value - c.how.Value(operand, base+field, got)
		fits := name != "below" && name != "above"
		if !c.rela && c.how.Direct() { // the place has no room for such an addend
			if c.how.Operand == arch.Branch && !fits {
				continue // a stub takes it, so RELA machines have to show the limit
			}
			small := 12 * int64(cmp.Compare(value, 0)) // ld also checks the value without it
			target.section, target.value, addend = object.SectionAbsolute, uint64(uint32(base+addend-small)), small
		}
		ours, err := c.link(link.Config{}, c.object(target, c.Wrap(addend)))
		judge := c.judge(name)
		theirs, refusal := judge.gnu(c.T, flags, layout(map[string]uint64{c.got: got}), judge.object(target, c.Wrap(addend)))
		switch {
		case fits != (err == nil) || !fits && !strings.Contains(err.Error(), "out of range"):
			c.Errorf("%s, %#x: %v", name, value, err)
		case fits != (theirs != nil) || !fits && !overflow.MatchString(refusal):
			c.Errorf("%s, %#x: tenon says %v, and %s says %q", name, value, err, judge.ld, refusal)
		case fits:
			ours.sameAs(c.T, theirs, ".text")
		}
	}
}

// compareSlot has ld build a shared object, so that it keeps the GOT entry, and moves
// the entry to where tenon's is. The entry must be of that dynamic type in ld's
// output, and hold that value in tenon's.
func (c comparison) compareSlot(dynamic uint32, holds int64) {
	target, addend := symbol{name: "target"}, int64(0)
	if c.how.Operand.IsTLS() {
		target.section, target.kind = threadSection, elf.STT_TLS
	}
	if c.rela && !c.SlotHoldsAddend {
		addend = -4
	}
	input := c.object(target, addend)

	// Where the distance from the GOT's start counts, other entries must make it equal.
	// Tenon's take two words each.
	pair, theirInputs := uint64(2*c.WordSize()), [][]byte{input}
	section, offset := c.findSlot(dynamic, theirInputs)
	fromStart := c.how.Base == arch.GOT || c.how.Base == arch.GOTPage
	if fromStart && section == c.got && offset%pair != 0 {
		spacer := symbol{name: "spacer"}
		if c.rela {
			spacer.section, spacer.local = codeSection, true // ld puts these first
		}
		theirInputs = append(theirInputs, c.handmade(".other", make([]byte, 4), []symbol{spacer}, []object.Reloc{{Type: c.spacer, Symbol: 1}}))
		section, offset = c.findSlot(dynamic, theirInputs)
	}
	ahead := uint64(3)
	if fromStart && section == c.got {
		ahead = offset / pair
	}
	var (
		symbols []symbol
		relocs  []object.Reloc
	)
	for i := range uint32(ahead) {
		symbols = append(symbols, symbol{name: "ahead", section: threadSection, kind: elf.STT_TLS, local: true})
		relocs = append(relocs, object.Reloc{Type: c.staticSlot, Symbol: i + 1})
	}
	ours, got := c.mustLink(host(map[string]uint64{"target": uint64(holds)}), c.handmade("other", make([]byte, 4), symbols, relocs), input)
	slot := got + ahead*pair
	if word := c.Wrap(int64(c.Format.Word(ours.at(slot)))); word != holds {
		c.Errorf("the entry holds %#x, want %#x", word, holds)
	}

	at := map[string]uint64{}
	if fromStart {
		at[c.got] = got
	}
	at[section] = slot - offset
	ours.sameAs(c.T, c.mustGNU(c.T, "-shared", layout(at), theirInputs...), ".text")
}

// findSlot returns where ld puts the GOT entry that has a dynamic relocation of a type.
func (c comparison) findSlot(dynamic uint32, inputs [][]byte) (section string, offset uint64) {
	f := c.mustGNU(c.T, "-shared", layout(nil), inputs...)
	for _, table := range f.Sections {
		if table.Type != elf.SHT_REL && table.Type != elf.SHT_RELA {
			continue
		}
		for entry := contents(c.T, table); len(entry) > 0; entry = entry[c.RelocSize(c.rela):] {
			kind := c.Uint32(entry[c.WordSize():])
			if !c.Is64 {
				kind &= 0xff
			}
			for _, name := range []string{".got", ".got.plt"} {
				if s := f.Section(name); s != nil && kind == dynamic && c.Format.Word(entry)-s.Addr < s.Size {
					return name, c.Format.Word(entry) - s.Addr
				}
			}
		}
	}
	c.Fatalf("ld made no GOT entry with %s", c.RelocName(dynamic))
	return "", 0
}

func (c comparison) compareMarker() {
	target, flags := symbol{name: "target", section: codeSection}, ""
	if strings.Contains(c.RelocName(c.kind), "TLS") {
		target.section, target.kind, flags = threadSection, elf.STT_TLS, "-shared"
	}
	input := c.object(target, 0)
	ours, _ := c.mustLink(link.Config{}, input)
	ours.sameAs(c.T, c.mustGNU(c.T, flags, layout(nil), input), ".text")
}

func TestUnknownTypeIsNotNamedAfterAnother(t *testing.T) {
	for _, m := range []machine{x86_64, i386, aarch64, o32} {
		input := m.handmade(".text", make([]byte, 8), []symbol{{name: "f", section: codeSection}}, []object.Reloc{{Type: 199, Symbol: 1}})
		_, err := m.tenon(base, link.Config{}, input)
		requireError(t, err, "relocation #199 against f", "is not supported")
	}
}
