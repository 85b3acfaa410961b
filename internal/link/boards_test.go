package link_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// arm returns a processor whose objects have some build attributes, as pairs of tag and value.
func arm(traits arch.Traits, attributes ...byte) machine {
	le, size := binary.LittleEndian, uint32(len(attributes))
	section := append(le.AppendUint32([]byte{'A'}, size+15), "aeabi\x00\x01"...)
	section = append(le.AppendUint32(section, size+5), attributes...)
	return machine{Arch: must.Get(arch.ARM().With(traits, "")), ld: "arm-none-eabi-ld", attributes: section}
}

var (
	armv7   = arm(arch.A32|arch.Thumb2, 6, 10, 7, 'A', 8, 1, 9, 2)
	armv5   = arm(arch.A32|arch.ARMv5, 6, 4, 8, 1, 9, 1)
	armv4   = arm(arch.A32|arch.ARMv4, 6, 2, 8, 1, 9, 1)
	armv6M  = arm(arch.CortexM, 6, 12, 7, 'M', 9, 1)
	armv7M  = arm(arch.CortexM|arch.Thumb2, 6, 10, 7, 'M', 9, 2)
	riscv32 = machine{Arch: arch.RISCV32(), ld: "riscv64-unknown-elf-ld -m elf32lriscv --no-relax", rela: true}
	riscv64 = machine{Arch: arch.RISCV64(), ld: "riscv64-unknown-elf-ld --no-relax", rela: true}
)

func (m machine) withLLD() machine {
	m.ld = "ld.lld-19 --no-relax --target2=rel"
	return m
}

// instructionsFor returns what a type can apply to, by the end of its name. Fields are zero.
func instructionsFor(name string) []uint64 {
	for _, row := range []struct {
		names string
		words []uint64
	}{
		{"ARM_CALL", []uint64{0xeb000000, 0xfa000000}},
		{"ARM_JUMP24 ARM_PC24 ARM_PLT32", []uint64{0xea000000, 0x1a000000}},
		{"THM_CALL", []uint64{0xf800f000, 0xe800f000}}, {"THM_JUMP24", []uint64{0xb800f000}},
		{"THM_JUMP19", []uint64{0x8000f040}}, {"THM_JUMP11", []uint64{0xe000}}, {"THM_JUMP8", []uint64{0xd100}},
		{"THM_MOVW", []uint64{0x0500f240}}, {"THM_MOVT", []uint64{0x0500f2c0}},
		{"THM_ALU_PREL", []uint64{0x0500f20f}}, {"THM_PC12", []uint64{0x5000f8df}}, {"THM_PC8", []uint64{0x4d00}},
		{"THM_ALU_ABS", []uint64{0x3500}}, {"MOVW", []uint64{0xe3005000}}, {"MOVT", []uint64{0xe3405000}},
		{"ALU_PC", []uint64{0xe28f5000}}, {"LDR_PC", []uint64{0xe59f5000}}, {"LDRS_PC", []uint64{0xe1df50b0}},
		{"LDC_PC", []uint64{0xed9f5b00}}, {"V4BX", []uint64{0xe12fff1e}}, {"PREL31", []uint64{0, 1 << 31}},
		{"RISCV_CALL", []uint64{0x000080e7_00000097}}, {"RISCV_JAL", []uint64{0xef}},
		{"RISCV_BRANCH", []uint64{0xb50463}},
		{"RVC_BRANCH", []uint64{0xc101}}, {"RVC_JUMP", []uint64{0xa001}}, {"PCREL_HI20 GOT_HI20", []uint64{0x517}},
		{"HI20", []uint64{0x537}}, {"LO12_I", []uint64{0x50513}}, {"LO12_S", []uint64{0xb52023}},
		{"RISCV_ADD RISCV_SUB RISCV_SET", []uint64{0, 0xfedcba9876543291}},
	} {
		for part := range strings.FieldsSeq(row.names) {
			if strings.Contains(name, part) {
				return row.words
			}
		}
	}
	return []uint64{0}
}

// Every row is tried at both ends of its range, just outside them, and in between. The bytes,
// or the refusal, must be GNU ld's or lld's.
func TestEveryBoardRelocationAgreesWithALinker(t *testing.T) {
	for i, m := range []machine{armv7, riscv32, riscv64, armv5, armv4, armv6M, armv7M} {
		for kind := range uint32(len(m.Relocs)) {
			how, name := m.Reloc(kind), m.RelocName(kind)
			// The other Arm processors differ only in their calls.
			if how.Operand == arch.Unknown || i > 2 && !strings.HasSuffix(name, "CALL") {
				continue
			}
			// These go with another row, here or in TestRandomRISCVPairs.
			if how.Operand == arch.LowHalf || how.Operand == arch.Subtrahend || name == "R_RISCV_ALIGN" {
				continue
			}
			t.Run(fmt.Sprint(m.Name, m.Traits.Names(), "/", name), func(t *testing.T) {
				t.Parallel()
				c := comparison{m, t, kind, how, rand.New(rand.NewPCG(uint64(kind), 2)), 0}
				switch {
				case how.Operand == arch.Minuend:
					c.tryDifferences()
				case how.Operand == arch.GOTSlot || how.Operand == arch.GOTBase || how.Base == arch.GOT:
					c.tryGOT()
				default:
					for _, c.noise = range instructionsFor(name) {
						c.tryValues(how.FromThumb)
						if how.Operand == arch.Interwork && m.Traits&arch.CortexM == 0 && how.Size == 4 {
							c.tryValues(!how.FromThumb)
						}
					}
				}
			})
		}
	}
}

// place returns a section with the instruction, at an address that is not a multiple of 4 if it can be.
func (c comparison) place() (code []byte, offset uint64) {
	code, offset = make([]byte, 2*field), field
	if strings.Contains(c.RelocName(c.kind), "THM") {
		offset += 2 * c.random.Uint64N(2)
	}
	binary.LittleEndian.PutUint64(code[offset:], c.noise)
	return code, offset
}

func (c comparison) interestingValues(how *arch.Reloc) map[string]int64 {
	step, values := int64(1)<<how.AlignBits, map[string]int64{}
	low, high := how.Min, how.Max&^(step-1)
	if how.Checked() {
		values = map[string]int64{"below": low - step, "lowest": low, "highest": high, "above": high + step}
		for i := range 4 {
			values[fmt.Sprint("inside ", i)] = (low + c.random.Int64N(high-low)) &^ (step - 1)
		}
		return values
	}
	// Runs of bits suit the instructions that take a few at a time.
	for i := range 12 {
		v := c.random.Int64N(1<<(8+8*(i%3))) << (2 * c.random.IntN(4))
		values[fmt.Sprint("run ", i)] = []int64{v, -v}[i%2]
	}
	values["small"], values["any"] = 0x54, c.Wrap(int64(c.random.Uint64()))
	return values
}

// bothTruncate lists the values that tenon refuses, and of which no other linker keeps all bits.
var bothTruncate = map[string]string{"R_RISCV_32": "below above"}

func (c comparison) tryValues(toThumb bool) {
	how, accepted := c.how, 0
	if how.Operand == arch.Interwork && how.Toward(toThumb) != nil {
		how = how.Toward(toThumb)
	}
	values := c.interestingValues(how)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		code, offset := c.place()
		target, addend := symbol{name: "target", section: codeSection}, int64(0)
		switch {
		case c.rela:
			addend = c.Wrap(values[name] - how.Value(base, base+offset, 0))
		case how.Operand == arch.Interwork:
			c.how.Put(code[offset:], -int64(how.Lead))
			if instruction := uint32(c.noise); instruction == 0xfa000000 || instruction == 0xe800f000 {
				code[offset+3] = code[offset+3]&0x0f | byte(instruction>>24)&0xf0 // it is a BLX again
				code[offset+3] &^= byte(instruction >> 25 & 1)
			}
		case how.Field == nil && how.Size < 4:
			c.how.Put(code[offset:], max(min(values[name], 0), how.Min)) // since an address is never negative
		case elf.R_ARM(c.kind) == elf.R_ARM_THM_PC12:
			c.how.Put(code[offset:], -4) // lld can turn a subtraction into an addition, but not back
		default:
			for range 2 { // once for the low halves of addresses, and once for the high
				c.how.Put(code[offset:], (c.random.Int64N(64)-1)*4*(1+int64(c.noise>>22&1)<<16))
			}
		}
		if !c.rela {
			addr := values[name] - how.Value(0, base+offset, 0) - c.how.Addend(code[offset:])
			if addr < 0 && how.Field != nil && how.Field.Holds != nil {
				continue // ld does not wrap round
			}
			target.section, target.value = object.SectionAbsolute, uint64(uint32(addr))
		}
		if how.Operand == arch.Interwork {
			target.kind = elf.STT_FUNC
			if toThumb {
				target.value |= 1
			}
		}
		r := object.Reloc{Offset: offset, Type: c.kind, Symbol: 1, Addend: addend}
		input := c.handmade(".text", code, []symbol{target}, []object.Reloc{r})
		got := c.ourBytes(input, offset)
		if strings.Contains(bothTruncate[c.RelocName(c.kind)], name) {
			if got != nil {
				c.Errorf("%#x was accepted", values[name])
			}
			continue
		}
		c.requireALinker(fmt.Sprintf("%s, %#x, in %#x", name, values[name], c.noise), got, layout(nil), input)
		if got != nil {
			accepted++
		}
	}
	if accepted == 0 && (how.Operand != arch.Interwork || how.ToThumb == toThumb) {
		c.Error("no value was accepted")
	}
}

// ourBytes returns the section, or nil if the relocation was refused or needed a stub.
func (c comparison) ourBytes(input []byte, offset uint64) []byte {
	l, err := c.tenon(base, link.Config{}, input)
	if err != nil {
		if !strings.Contains(err.Error(), "out of range") {
			c.Error(err)
		}
		return nil
	}
	if c.how.Operand == arch.Interwork {
		how := c.how
		if how.Size == 4 {
			how = c.Refine(l.memory, offset, how)
		}
		if lands := int64(offset) + int64(how.Lead) + how.Addend(l.memory[offset:]); how.ToThumb == how.FromThumb &&
			lands == 2*field+map[bool]int64{false: arch.A32Stub}[how.FromThumb] {
			return nil
		}
	}
	return l.memory[:2*field]
}

func (c comparison) requireALinker(what string, got []byte, script string, input []byte) {
	c.Helper()
	var said string
	for _, m := range []machine{c.machine, c.withLLD()} {
		f, refusal := m.gnu(c.T, "", script, input)
		var want []byte
		if f != nil && f.Section(".text").Size == 2*field { // or it has added a veneer
			want = contents(c.T, f.Section(".text"))
		}
		knowsType := refusal == "" || overflow.MatchString(refusal) || strings.Contains(refusal, "verflow whilst") ||
			strings.Contains(refusal, "unencodeable") || strings.Contains(refusal, "exceeds available space")
		if knowsType && bytes.Equal(got, want) {
			return
		}
		said += fmt.Sprintf("\n%s: % x %s", m.ld, want[min(field, len(want)):], refusal)
	}
	c.Errorf("%s: tenon has % x%s", what, got[min(field, len(got)):], said)
}

func (c comparison) tryDifferences() {
	for size := 1; size <= 3; size++ {
		for _, value := range []int64{0, 1<<(7*size) - 1, 1 << (7 * size), c.random.Int64N(1 << (7 * size))} {
			code := make([]byte, 2*field)
			copy(code[field:], bytes.Repeat([]byte{0x80}, size-1))
			input := c.handmade(".text", code, []symbol{{name: "target", section: codeSection}}, []object.Reloc{
				{Offset: field, Type: c.kind, Symbol: 1, Addend: value + 5},
				{Offset: field, Type: c.kind + 1, Symbol: 1, Addend: 5},
			})
			c.requireALinker(fmt.Sprint(value), c.ourBytes(input, field), layout(nil), input)
		}
	}
}

// tryGOT moves the other linker's GOT until the entry is where tenon's is.
func (c comparison) tryGOT() {
	c.noise = instructionsFor(c.RelocName(c.kind))[0]
	code, offset := c.place()
	const addr = 0x12345678
	symbols := []symbol{{name: "_GLOBAL_OFFSET_TABLE_"}, {name: "target", section: object.SectionAbsolute, value: addr}}
	r := object.Reloc{Offset: offset, Type: c.kind, Symbol: 2}
	if c.how.Operand == arch.GOTBase {
		r.Symbol = 1
	}
	input := c.handmade(".text", code, symbols, []object.Reloc{r})
	ours, got := c.mustLink(link.Config{}, input)
	if c.how.Operand == arch.GOTSlot && c.Format.Word(ours.at(got)) != addr {
		c.Error("the entry does not hold the address")
	}
	if c.Machine == elf.EM_RISCV {
		got -= uint64(c.WordSize()) // they keep the first for a dynamic loader
	}
	script := fmt.Sprintf(".text %#x : { *(.text) }\n.got %#x : { *(.got) *(.got.plt) }", base, got)
	c.requireALinker("the GOT", ours.memory[:2*field], script, input)
}

// randomRISCV returns assembly in which halves of addresses are far apart and out of order,
// with padding between any two things that have a distance.
func randomRISCV(random *rand.Rand, withULEB128 bool) string {
	const labels = 30
	var code, data []string
	label := func() string { return fmt.Sprint("l", random.IntN(labels)) }
	for i := range labels {
		target := fmt.Sprintf("%s%+d", []string{label(), "start_data", "host"}[random.IntN(3)], random.IntN(9000)-4500)
		code = append(code, fmt.Sprintf("l%d: %s", i, []string{"nop", "c.nop", "addi a0, a1, 100"}[i%3]),
			fmt.Sprintf(".Lhigh%d: auipc a0, %%pcrel_hi(%s)", i, target),
			fmt.Sprintf("lw a1, %%pcrel_lo(.Lhigh%d)(a0)", i), fmt.Sprintf("sw a1, %%pcrel_lo(.Lhigh%d)(a0)", i),
			fmt.Sprintf("lui a0, %%hi(%s); addi a1, a0, %%lo(%[1]s); sw a1, %%lo(%[1]s)(a0)", target),
			fmt.Sprintf("%s %s", []string{"j", "call", "beqz a0,", "blt a0, a1,", "tail", "jal"}[i%6], label()),
			fmt.Sprint(".balign ", 4<<random.IntN(4)))
		data = append(data, fmt.Sprintf(".%s %s - %s", []string{"byte", "2byte", "4byte", "8byte"}[i%4],
			label(), label()),
			".4byte "+label())
		if withULEB128 {
			data = append(data, fmt.Sprintf(".uleb128 %s - start_text", label()))
		}
	}
	random.Shuffle(len(code), func(i, j int) { code[i], code[j] = code[j], code[i] })
	return ".globl start_text, start_data\nstart_text: .cfi_startproc\n" + strings.Join(code, "\n") +
		"\n.cfi_endproc\n.size start_text, . - start_text\n.data\nstart_data:\n" + strings.Join(data, "\n") + "\n"
}

func TestRandomRISCVPairs(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m, board := riscv32, testenv.RV32
			if seed&1 != 0 {
				m, board = riscv64, testenv.RV64
			}
			assembler := board.GCC
			if seed&2 != 0 {
				m, assembler = m.withLLD(), board.Clang
			}
			random := rand.New(rand.NewPCG(seed, 3))
			input := testenv.Read(t, testenv.Compile(t, assembler, "a.s", randomRISCV(random, seed&2 != 0)))
			imports := map[string]uint64{"host": 0x10000 + random.Uint64N(1<<30)}
			at := random.Uint64N(1<<18) << 12
			ours, err := m.tenon(at, host(imports), input)
			if err != nil {
				t.Fatal(err)
			}
			script := assignments(imports) + fmt.Sprintf(".text %#x : { *(.text) }\n.data %#x : { *(.data) }\n", at,
				ours.addr(t, "start_data"))
			theirs := m.mustGNU(t, "", script+"/DISCARD/ : { *(.eh_frame) }", input)
			ours.sameAs(t, theirs, ".text", ".data")
			if s, _ := ours.Symbols.Lookup("start_text"); s.Size > theirs.Section(".text").Size || s.Size == 0 {
				t.Errorf("the function has %d bytes, and all of the code %d", s.Size, theirs.Section(".text").Size)
			}
		})
	}
}

// Far from address 0, an AUIPC cannot reach a missing weak symbol, and becomes a LUI.
func TestWeakSymbolFarFromZero(t *testing.T) {
	const at = 0x90000000
	const source = ".weak absent; lla a0, absent; lw a0, absent+2052\n"
	input := testenv.Read(t, testenv.Compile(t, testenv.RV64.GCC, "a.s", source))
	script := fmt.Sprintf(".text %#x : { *(.text) }", at)
	theirs := riscv64.mustGNU(t, "", script, input)
	must.Get(riscv64.tenon(at, link.Config{}, input)).sameAs(t, theirs, ".text")

	pending := must.Get(riscv64.tenon(at, link.Config{Lookup: link.AllLate}, input))
	pending.sameAs(t, theirs, ".text")
	imports := map[string]uint64{"absent": at - 0x12345}
	for _, site := range pending.Late[0].Sites {
		must.Do(site.Patch(riscv64.Arch, pending.at(site.Addr), imports["absent"]))
	}
	pending.sameAs(t, riscv64.mustGNU(t, "", assignments(imports)+script, input), ".text")
}
