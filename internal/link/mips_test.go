package link_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/testenv"
)

const (
	mipsGCC = "mipsel-linux-gnu-gcc -ffreestanding "
	plain   = " -G0 -mno-abicalls -fno-pic "
)

// The flags for each ABI. The last two are the PlayStation 2's.
var mipsABIs = []struct {
	machine
	name, flags string
}{
	{o32, "o32", "-march=mips2 -mabi=32"},
	{n32, "n32", "-march=r5900 -mabi=n32 -msingle-float"},
	{eabi64, "eabi64", "-march=r5900 -mabi=eabi -mgp64 -mlong32 -msingle-float"},
}

// Each kind of section starts with a symbol, from which ld learns where tenon put it.
const (
	sectionStarts = `.irp name, text, rodata, data, bss
		.section .\name
		.globl start_\name
		start_\name:
		.endr
	`
	mipsProgram = `
		extern int host_table[], host_call(const char *, int), shared[];
		int other(int);
		static int zeros[20000], counter = 5;
		static const short constants[40000] = {1, [39999] = 2};
		static const char first[] = "first", second[] = "second";
		const char *const names[] = {first, second + 3};
		int *pointers[] = {&counter, zeros + 9000, host_table - 3, shared + 8193};
		static int __attribute__((noinline)) step(int n) { return constants[n] + constants[16385] + zeros[8192 + n]++; }
		int (*steps[])(int) = {step, other};
		int run(int n) {
			for (int i = 0; i < n; i++) {
				switch (i + counter) {
				case 0: zeros[19999] += step(i); break;
				case 1: host_table[8191] ^= zeros[8191]; break;
				case 2: counter = host_call(first, i); break;
				case 3: shared[-1] = other(host_table[8192]); break;
				case 4: zeros[1] = shared[9000]; break;
				case 5: return host_call(second, zeros[16384]);
				}
			}
			return other(counter);
		}`
	mipsOther = `
		int shared[10000] = {1}, run(int);
		static int calls;
		int other(int n) { return n & 1 ? run(n - calls++) : shared[n]; }`
)

func TestCompiledMIPSObjectsAgreeWithLd(t *testing.T) {
	imports := map[string]uint64{"host_table": 0x1fff8000, "host_call": 0x10008000}
	for _, abi := range mipsABIs {
		for _, level := range []string{"-O0", "-O2", "-Os"} {
			t.Run(abi.name+level, func(t *testing.T) {
				t.Parallel()
				var paths []string
				for _, source := range [][2]string{{"starts.s", sectionStarts}, {"a.c", mipsProgram}, {"b.c", mipsOther}} {
					paths = append(paths, testenv.Compile(t, mipsGCC+abi.flags+plain+level, source[0], source[1]))
				}
				ld, erl := strings.Fields(abi.ld), paths[0]+".erl"
				testenv.Run(t, ld[0], slices.Concat(ld[1:], []string{"-r", "-o", erl}, paths)...)
				for _, paths := range [][]string{paths, {erl}} {
					var objects [][]byte
					for _, path := range paths {
						objects = append(objects, testenv.Read(t, path))
					}
					ours, err := abi.tenon(base+0x7000, host(imports), objects...)
					if err != nil {
						t.Fatal(err)
					}
					script := assignments(imports)
					for _, name := range []string{"text", "rodata", "data", "bss"} {
						script += fmt.Sprintf(".%s %#x : { *(.%[1]s .%[1]s.*) }\n", name, ours.addr(t, "start_"+name))
					}
					theirs := abi.mustGNU(t, "", script+"/DISCARD/ : { *(.reginfo .MIPS.abiflags) }", objects...)
					ours.sameAs(t, theirs, ".text", ".rodata", ".data")
				}
			})
		}
	}
}

// reference is a lui, or several, and the addiu instructions that complete it.
type reference struct {
	symbol      uint32
	addend      int64
	highs, lows []uint64
}

// halves is code that builds addresses from halves, with its instructions in any order.
type halves struct {
	imports    map[string]uint64
	symbols    []symbol
	references []reference
	size       uint64
}

// nearCarry returns a number whose low half is often at the edge of its sign.
func nearCarry(random *rand.Rand) int64 {
	edges := []int64{0, 1, 0x7ffc, 0x7fff, 0x8000, 0x8001, 0xffff, random.Int64N(0x10000)}
	return (random.Int64N(7)-3)<<16 + edges[random.IntN(len(edges))]
}

// randomHalves gives each symbol up to that many addends.
func randomHalves(random *rand.Rand, addends int) halves {
	const symbols, most = 24, 3
	h := halves{imports: map[string]uint64{}, size: uint64(4 * symbols * addends * 2 * most)}
	places := random.Perm(int(h.size / 4))
	take := func() (offsets []uint64) {
		for range 1 + random.IntN(most) {
			offsets = append(offsets, 4*uint64(places[0]))
			places = places[1:]
		}
		return offsets
	}
	for i := range uint32(symbols) {
		s := symbol{name: fmt.Sprint("s", i), local: i < symbols/3}
		if i < 2*symbols/3 {
			s.section, s.value = codeSection, random.Uint64N(h.size)
		} else {
			h.imports[s.name] = uint64(random.Uint32()&^0xffff + uint32(nearCarry(random)))
		}
		h.symbols = append(h.symbols, s)
		for range 1 + random.IntN(addends) {
			h.references = append(h.references, reference{i + 1, nearCarry(random), take(), take()})
		}
	}
	random.Shuffle(len(h.references), func(i, j int) { h.references[i], h.references[j] = h.references[j], h.references[i] })
	return h
}

// assemble lists the entries of each reference together, with the high ones first.
func (h halves) assemble(m machine) (code []byte, relocs []object.Reloc) {
	code = make([]byte, h.size)
	for _, r := range h.references {
		add := func(offsets []uint64, kind elf.R_MIPS, instruction uint32, half int64) {
			if !m.rela {
				instruction |= uint32(uint16(half))
			}
			for _, offset := range offsets {
				binary.LittleEndian.PutUint32(code[offset:], instruction)
				relocs = append(relocs, object.Reloc{Offset: offset, Type: uint32(kind), Symbol: r.symbol, Addend: r.addend})
			}
		}
		add(r.highs, elf.R_MIPS_HI16, 0x3c020000, (r.addend-int64(int16(r.addend)))>>16) // lui $v0
		add(r.lows, elf.R_MIPS_LO16, 0x24420000, r.addend)                               // addiu $v0, $v0
	}
	return code, relocs
}

// check works out what each lui and addiu would leave in the register.
func (h halves) check(t *testing.T, l linked) {
	t.Helper()
	half := func(offset uint64) int16 { return int16(binary.LittleEndian.Uint16(l.memory[offset:])) }
	for _, r := range h.references {
		s := h.symbols[r.symbol-1]
		addr, imported := h.imports[s.name]
		if !imported {
			addr = l.base + s.value
		}
		for _, high := range r.highs {
			for _, low := range r.lows {
				if got, want := uint32(half(high))<<16+uint32(half(low)), uint32(addr)+uint32(r.addend); got != want {
					t.Fatalf("%s%+#x at %#x and %#x is %#x, want %#x", s.name, r.addend, high, low, got, want)
				}
			}
		}
	}
}

// interleave mixes the entries of different symbols, and keeps each one's own order.
func interleave(random *rand.Rand, relocs []object.Reloc) (mixed []object.Reloc) {
	for relocs = slices.Clone(relocs); len(relocs) > 0; {
		chosen := relocs[random.IntN(len(relocs))].Symbol
		i := slices.IndexFunc(relocs, func(r object.Reloc) bool { return r.Symbol == chosen })
		mixed = append(mixed, relocs[i])
		relocs = slices.Delete(relocs, i, i+1)
	}
	return mixed
}

func TestHalvesCarryShareAndComeInAnyOrder(t *testing.T) {
	for _, abi := range mipsABIs {
		t.Run(abi.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(200) {
				random := rand.New(rand.NewPCG(seed, 2))
				// A REL table in no order at all cannot tell two addends of a symbol apart.
				shuffled, addends := seed%2 == 1, 4
				if shuffled && !abi.rela {
					addends = 1
				}
				h := randomHalves(random, addends)
				code, relocs := h.assemble(abi.machine)
				relocs = interleave(random, relocs)
				if shuffled {
					random.Shuffle(len(relocs), func(i, j int) { relocs[i], relocs[j] = relocs[j], relocs[i] })
				}
				input := abi.handmade(".text", code, h.symbols, relocs)
				at := random.Uint64N(0xfffff) << 12
				ours, err := abi.tenon(at, host(h.imports), input)
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				h.check(t, ours)
				// In a REL table, ld finds only a low half that comes later.
				if seed < 40 && (abi.rela || !shuffled) {
					script := assignments(h.imports) + fmt.Sprintf(".text %#x : { *(.text) }", at)
					ours.sameAs(t, abi.mustGNU(t, "", script, input), ".text")
				}
			}
		})
	}
}

func TestMIPSRefusalsNameTheFlag(t *testing.T) {
	const source = `extern int outside, call(void); int small = 1; int f(void) { return small + outside + call(); }`
	config := host(map[string]uint64{"outside": base, "call": base, "__gnu_local_gp": base, "_gp_disp": base})
	for _, abi := range mipsABIs {
		for flags, advice := range map[string]string{
			"-G8 -mno-abicalls -fno-pic": "recompile with -G0",
			"-mabicalls -fPIC":           "-mno-abicalls -fno-pic",
			"":                           "-mno-abicalls -fno-pic",
		} {
			if abi.name == "eabi64" && !strings.Contains(flags, "-G8") {
				continue // it has no abicalls
			}
			input := testenv.Read(t, testenv.Compile(t, mipsGCC+abi.flags+" -O2 "+flags, "a.c", source))
			for _, config := range []link.Config{config, {}} {
				if _, err := abi.tenon(base, config, input); err == nil || !strings.Contains(err.Error(), advice) {
					t.Errorf("%s %s: got %v, want %q", abi.name, flags, err, advice)
				}
			}
		}
	}
}

func TestMIPSABIsAreNeverMixed(t *testing.T) {
	var inputs []link.Input
	for _, abi := range mipsABIs {
		path := testenv.Compile(t, mipsGCC+abi.flags+plain, "a.c", "static int unused;")
		inputs = append(inputs, link.Input{Name: abi.name + ".o", Data: testenv.Read(t, path)})
	}
	for i, first := range mipsABIs {
		for j, second := range mipsABIs {
			_, err := link.NewPlan(link.Config{}, []link.Input{inputs[i], inputs[j]})
			want := fmt.Sprintf("%s.o: built for %s, expected %s", second.name, second.Name, first.Name)
			if i == j && err != nil || i != j && (err == nil || err.Error() != want) {
				t.Errorf("%s, then %s: %v", first.name, second.name, err)
			}
		}
	}
}

func TestMIPSRelease6IsRefused(t *testing.T) {
	input := testenv.Read(t, testenv.Compile(t, mipsGCC+"-march=mips32r6"+plain, "a.c", "int f(void) { return 1; }"))
	_, err := o32.tenon(base, link.Config{}, input)
	requireError(t, err, "the ABI of flags 0x9", "expected mipsel (o32)")
}
