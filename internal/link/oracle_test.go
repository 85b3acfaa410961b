package link_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/testenv"
)

// machine is an architecture, and what GNU ld does for it.
type machine struct {
	*arch.Arch
	ld   string
	rela bool
	// got is the section in which ld puts _GLOBAL_OFFSET_TABLE_.
	got string
	// threadOffset is that of an executable's block from the thread pointer.
	threadOffset int64
	// staticSlot is a type that takes a thread-local GOT entry, and spacer one that
	// makes ld put one more word ahead of the others in got.
	staticSlot, spacer uint32
	// notCode makes handmade objects hold data.
	notCode bool
	// attributes are Arm's build attributes.
	attributes []byte
}

const blockSize = 64 // of the thread-local section in each handmade object

var (
	x86_64 = machine{
		Arch: arch.X86_64, ld: "ld", rela: true, got: ".got.plt", threadOffset: -blockSize,
		staticSlot: uint32(elf.R_X86_64_GOTTPOFF),
	}
	i386 = machine{
		Arch: arch.I386, ld: "ld -m elf_i386", got: ".got.plt", threadOffset: -blockSize,
		staticSlot: uint32(elf.R_386_TLS_GOTIE), spacer: uint32(elf.R_386_PLT32),
	}
	aarch64 = machine{
		Arch: arch.AArch64, ld: "aarch64-linux-gnu-ld", rela: true, got: ".got", threadOffset: 16,
		staticSlot: uint32(elf.R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21), spacer: uint32(elf.R_AARCH64_ADR_GOT_PAGE),
	}
	o32    = machine{Arch: arch.MIPSO32, ld: "mipsel-linux-gnu-ld"}
	n32    = machine{Arch: arch.MIPSN32, ld: "mipsel-linux-gnu-ld -m elf32ltsmipn32", rela: true}
	eabi64 = machine{Arch: arch.MIPSEABI64, ld: "mipsel-linux-gnu-ld"}
)

// The sections of a handmade object.
const (
	codeSection = 1 + iota
	threadSection
)

type symbol struct {
	name    string
	section uint32
	value   uint64
	kind    elf.SymType
	local   bool // these come first
}

// handmade returns an object with one section of code, under any name.
func (m machine) handmade(section string, code []byte, symbols []symbol, relocs []object.Reloc) []byte {
	w := object.Writer{Header: object.Header{Format: m.Format, Type: elf.ET_REL, Machine: m.Machine, Flags: m.Flags}}
	flags := elf.SHF_ALLOC | elf.SHF_EXECINSTR
	if m.notCode {
		flags = elf.SHF_ALLOC
	}
	w.Add(section, object.Section{Type: elf.SHT_PROGBITS, Flags: flags, Align: 16}, code)
	if slices.ContainsFunc(symbols, func(s symbol) bool { return s.section == threadSection }) {
		w.Add(".tbss", object.Section{Type: elf.SHT_NOBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE | elf.SHF_TLS, Align: 16, Size: blockSize}, nil)
	}
	if m.attributes != nil {
		w.Add(".ARM.attributes", object.Section{Type: 0x70000003, Align: 1}, m.attributes)
	}
	var names object.Strings
	table := make([]object.Symbol, 1)
	for _, s := range symbols {
		bind := elf.STB_GLOBAL
		if s.local {
			bind = elf.STB_LOCAL
		}
		table = append(table, object.Symbol{NameOffset: names.Add(s.name), Section: s.section, Value: s.value, Size: symbolSize, Info: elf.ST_INFO(bind, s.kind)})
	}
	w.AddRelocs(codeSection, w.AddSymbols(table, names), relocs, m.rela)
	return w.Bytes()
}

const symbolSize = 8

// linked is what tenon made of some objects.
type linked struct {
	*link.Image
	base   uint64
	memory []byte
}

func (l linked) at(addr uint64) []byte { return l.memory[addr-l.base:] }

func (l linked) addr(t testing.TB, name string) uint64 {
	t.Helper()
	s, ok := l.Symbols.Lookup(name)
	if !ok {
		t.Fatalf("no symbol %s", name)
	}
	return s.Addr
}

// tenon links objects at base. The first word of each thread-local GOT entry is
// threadOffset plus the kind of entry.
func (m machine) tenon(base uint64, config link.Config, objects ...[]byte) (l linked, err error) {
	var inputs []link.Input
	for _, data := range objects {
		inputs = append(inputs, link.Input{Name: "input.o", Data: data})
	}
	config.Arch, l.base = m.Arch, base
	plan, err := link.NewPlan(config, inputs)
	if err != nil {
		return l, err
	}
	l.memory = make([]byte, plan.Size)
	l.Image, err = plan.Apply(l.memory, base, func(tls link.TLS) (answers [][2]uint64, _ error) {
		for _, r := range tls.Requests {
			answers = append(answers, [2]uint64{uint64(m.threadOffset) + uint64(r.Kind)})
		}
		return answers, nil
	})
	return l, err
}

// host offers symbols at fixed addresses.
func host(symbols map[string]uint64) link.Config {
	return link.Config{Lookup: func(r link.Request) (link.Import, error) {
		if addr, ok := symbols[r.Name]; ok {
			return link.Import{Origin: link.Bound, Addr: addr}, nil
		}
		return link.Import{}, nil
	}}
}

// assignments offers the same to ld.
func assignments(symbols map[string]uint64) (script string) {
	for name, addr := range symbols {
		script += fmt.Sprintf("%s = ABSOLUTE(%#x);\n", name, addr)
	}
	return script
}

// gnuOutput links objects with ld, given the body of a SECTIONS command. It returns
// the path of the result, or the reason why there is none.
func (m machine) gnuOutput(t testing.TB, flags, sections string, objects ...[]byte) (path, refusal string) {
	t.Helper()
	script := testenv.Write(t, "script", []byte("SECTIONS {\n"+sections+"\n}\n"))
	output := script + ".out"
	args := strings.Fields(m.ld + " -e 0 -z max-page-size=4096 --no-check-sections " + flags)
	args = append(args, "-T", script, "-o", output)
	for i, data := range objects {
		args = append(args, filepath.Join(filepath.Dir(script), string(rune('a'+i))+".o"))
		if err := os.WriteFile(args[len(args)-1], data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if outcome := testenv.Try(t, args[0], args[1:]...); outcome.Status != testenv.Success {
		return "", outcome.Status + ": " + outcome.Stderr
	}
	return output, ""
}

// gnu returns nil if ld refuses the objects.
func (m machine) gnu(t testing.TB, flags, sections string, objects ...[]byte) (*elf.File, string) {
	t.Helper()
	output, refusal := m.gnuOutput(t, flags, sections, objects...)
	if refusal != "" {
		return nil, refusal
	}
	f, err := elf.NewFile(bytes.NewReader(testenv.Read(t, output)))
	if err != nil {
		t.Fatal(err)
	}
	return f, ""
}

func (m machine) mustGNU(t testing.TB, flags, sections string, objects ...[]byte) *elf.File {
	t.Helper()
	f, refusal := m.gnu(t, flags, sections, objects...)
	if f == nil {
		t.Fatal(refusal)
	}
	return f
}

func contents(t testing.TB, s *elf.Section) []byte {
	t.Helper()
	data, err := s.Data()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// sameAs requires tenon's memory to hold each of the sections that ld wrote.
func (l linked) sameAs(t testing.TB, f *elf.File, sections ...string) {
	t.Helper()
	for _, name := range sections {
		s := f.Section(name)
		want := contents(t, s)
		got := l.at(s.Addr)[:len(want)]
		for i := range want {
			if got[i] != want[i] {
				from, to := i&^3, min(i&^3+8, len(want))
				t.Fatalf("%s+%#x is % x, and ld has % x", name, from, got[from:to], want[from:to])
			}
		}
	}
}
