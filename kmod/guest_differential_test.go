//go:build linux

package kmod_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

var (
	changeCount = flag.Int("changes", 80, "how many changed modules each kernel is given")
	changeSeed  = flag.Uint64("seed", 1, "the seed of those changes")
)

// A field is a number in a header or a table's entry.
type field struct {
	name         string
	offset, size int
}

var (
	fileFields = []field{
		{"magic", 1, 1}, {"class", 4, 1}, {"byte order", 5, 1}, {"ident version", 6, 1}, {"ABI", 7, 1}, {"type", 16, 2},
		{"machine", 18, 2}, {"version", 20, 4}, {"entry", 24, 8}, {"phoff", 32, 8}, {"shoff", 40, 8}, {"flags", 48, 4},
		{"ehsize", 52, 2}, {"phentsize", 54, 2}, {"phnum", 56, 2}, {"shentsize", 58, 2}, {"shnum", 60, 2},
		{"shstrndx", 62, 2},
	}
	sectionFields = []field{
		{"name", 0, 4}, {"type", 4, 4}, {"flags", 8, 1}, {"addr", 16, 8}, {"offset", 24, 8}, {"size", 32, 8},
		{"link", 40, 4}, {"info", 44, 4}, {"align", 48, 8}, {"entsize", 56, 8},
	}
	symbolFields = []field{
		{"name", 0, 4}, {"info", 4, 1}, {"other", 5, 1}, {"section", 6, 2}, {"value", 8, 8}, {"size", 16, 8},
	}
	relocationFields = []field{{"offset", 0, 8}, {"type", 8, 1}, {"symbol", 12, 4}, {"addend", 16, 8}}
	versionFields    = []field{{"CRC", 0, 4}, {"upper half", 4, 4}, {"name", 8, 1}}
)

// A changer changes one thing in a module, and says what.
type changer struct {
	*rand.Rand
	patient
}

func pick[T any](c changer, from []T) T { return from[c.IntN(len(from))] }

func (c changer) change(entry []byte, fields []field) string {
	f := pick(c, fields)
	var word [8]byte
	copy(word[:], entry[f.offset:][:f.size])
	old := binary.LittleEndian.Uint64(word[:])
	mask := ^uint64(0) >> (64 - 8*f.size)
	value := old
	for value == old {
		flipped := old ^ 1<<c.IntN(8*f.size)
		value = mask & pick(c, []uint64{0, old + 1, old - 1, old + 8, c.Uint64N(48), flipped, flipped, mask})
	}
	copy(entry[f.offset:][:f.size], binary.LittleEndian.AppendUint64(nil, value))
	return fmt.Sprintf("%s %#x to %#x", f.name, old, value)
}

func (c changer) entryOf(s *object.Section, size int) (entry []byte, index int) {
	index = c.IntN(int(s.Size) / size)
	return c.Bytes(s)[index*size:][:size], index
}

func (c changer) changeOne() string {
	switch kind := c.IntN(10); {
	case kind < 1:
		return "header: " + c.change(c.Data, fileFields)
	case kind < 4:
		i := c.IntN(len(c.Sections))
		return c.SectionName(&c.Sections[i]) + ": " + c.change(c.Data[c.Word(c.Data[40:]):][64*i:], sectionFields)
	case kind < 6:
		table := must.Get(c.Symbols(elf.SHT_SYMTAB))
		entry, i := c.entryOf(c.Section(".symtab"), 24)
		return fmt.Sprintf("symbol %d %s: %s", i, table.Name(table.At(i)), c.change(entry, symbolFields))
	case kind < 8:
		hasNone := func(s object.Section) bool { return !s.IsRelocs() || s.Size == 0 }
		s := pick(c, slices.DeleteFunc(slices.Clone(c.Sections), hasNone))
		entry, i := c.entryOf(&s, 24)
		return fmt.Sprintf("%s[%d]: %s", c.SectionName(&s), i, c.change(entry, relocationFields))
	case kind < 9:
		info := c.Bytes(c.Section(".modinfo"))
		key := pick(c, []string{"license=", "vermagic=", "name=", "intree=", "depends=", "retpoline="})
		entry, _, _ := bytes.Cut(info[max(0, bytes.Index(info, []byte(key))):], []byte{0})
		at := c.IntN(len(entry) + 1)
		return fmt.Sprintf(".modinfo %s: %s", entry,
			c.change(entry[:len(entry)+1], []field{{fmt.Sprint("byte ", at), at, 1}}))
	}
	entry, _ := c.entryOf(c.Section("__versions"), 64)
	return fmt.Sprintf("version of %s: %s", bytes.TrimRight(entry[8:], "\x00"), c.change(entry, versionFields))
}

func (c changer) pack(t *testing.T, k *testkernel.Kernel) probe {
	command := []string{"xz", "--check=" + pick(c, []string{"none", "crc32", "crc32", "crc64", "sha256"}),
		"--block-size=" + pick(c, []string{"4096", "1MiB"})}
	for range pick(c, []int{0, 1, 1, 2}) {
		command = append(command, pick(c, []string{"--x86", "--arm", "--powerpc", "--delta", "--arm64",
			"--x86=start=4"}))
	}
	command = append(command, "--lzma2=dict="+pick(c, []string{"4KiB", "1MiB", "2MiB"}))
	byKmod := !isRecent(k) || c.IntN(2) == 0
	return probe{name: fmt.Sprint(command, byKmod), suffix: ".xz", file: packed(t, c.Data, command...), byKmod: byKmod}
}

// inertModules returns small modules of a kernel's own that need no other, unsigned and with no init or
// exit, so that none of their code runs.
func inertModules(t *testing.T, k *testkernel.Kernel) (names []string, files [][]byte) {
	for _, m := range someModules(t, k, 200) {
		if len(m.Depends) > 0 || len(m.ELF()) > 60<<10 {
			continue
		}
		names = append(names, m.Name)
		noPointers := inHeader(".rela.gnu.linkonce.this_module", func(h []byte) { clear(h[32:40]) })
		files = append(files, damaged(m.ELF(), noPointers))
	}
	return names, files
}

// With -changes 2400 this is the whole comparison, which takes some minutes.
func TestChangedModulesAgreeWithTheKernel(t *testing.T) {
	t.Parallel()
	for _, series := range testkernel.Series() {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			k := testkernel.Get(t, series)
			names, files := inertModules(t, k)
			probes := make([]probe, *changeCount)
			for i := range probes {
				random := rand.New(rand.NewPCG(*changeSeed, uint64(i)))
				which := random.IntN(len(files))
				c := changer{random, patient{must.Get(object.Parse("", bytes.Clone(files[which])))}}
				if c.IntN(20) == 0 {
					probes[i] = c.pack(t, k)
				} else {
					probes[i] = probe{name: c.changeOne(), file: c.Data}
				}
				probes[i].name = names[which] + ": " + probes[i].name
			}
			compareChanged(t, k, append(probes, rareChanges(t, files)...))
		})
	}
}

// rareChanges are those that a sample seldom draws. Each is made to the first module that has the section.
func rareChanges(t *testing.T, files [][]byte) (probes []probe) {
	const kind, flags, offset, size, info, align = 4, 8, 24, 32, 44, 48
	for _, rare := range []struct {
		section string
		change  func(header []byte, p patient)
	}{
		{"", func(h []byte, _ patient) { h[flags] = 0xff }},
		{".modinfo", func(h []byte, _ patient) { h[kind] = byte(elf.SHT_REL) }},
		{".modinfo", func(h []byte, _ patient) { clear(h[size:][:8]) }},
		{".rela.altinstructions", func(h []byte, _ patient) { h[kind] = byte(elf.SHT_STRTAB) }},
		{".rela.init.text", func(h []byte, p patient) { h[info] = byte(p.Section(".symtab").Link) }},
		{".rela__mcount_loc", func(h []byte, _ patient) { binary.LittleEndian.PutUint64(h[offset:], 6) }},
		{".rela.static_call_sites", func(_ []byte, p patient) {
			const firstKeysAddend = 24 + 16
			p.Bytes(p.Section(".rela.static_call_sites"))[firstKeysAddend] ^= 1
		}},
		{"__jump_table", func(h []byte, _ patient) { h[flags] = byte(elf.SHF_ALLOC) }},
		{".symtab", func(h []byte, _ patient) { binary.LittleEndian.PutUint64(h[align:], 1<<64-1) }},
		{".symtab", func(_ []byte, p patient) { p.Bytes(p.Section(".symtab"))[7] = 0x10 }},
	} {
		i := slices.IndexFunc(files, func(file []byte) bool {
			return must.Get(object.Parse("", file)).Section(rare.section) != nil
		})
		if i < 0 {
			t.Fatalf("no module has %s", rare.section)
		}
		changed := damaged(files[i], func(p patient) {
			inHeader(rare.section, func(h []byte) { rare.change(h, p) })(p)
		})
		probes = append(probes, probe{name: fmt.Sprint("rare change ", len(probes)), file: changed})
	}
	return probes
}

// compareChanged gives the guest only the probes that tenon has an answer for. The others may well crash it.
func compareChanged(t *testing.T, k *testkernel.Kernel, all []probe) {
	var probes []probe
	var ours []string
	tally := map[string]int{}
	for i, v := range askTenon(t, k, "", all) {
		tally[answerOrDoubt(v)]++
		if !v.CannotTell() {
			probes = append(probes, all[i])
			ours = append(ours, answer(v))
		}
	}
	t.Logf("%d cases: %v", len(all), tally)
	if len(probes) < len(all)*2/3 {
		t.Errorf("tenon has an answer for only %d of %d", len(probes), len(all))
	}
	for i, theirs := range askGuest(t, k, "", probes) {
		if theirs != ours[i] { // an earlier module may have left its mark
			theirs = askGuest(t, k, "", probes[i:i+1])[0]
		}
		if theirs != ours[i] {
			t.Errorf("%s: the guest says %s, tenon %s", probes[i].name, theirs, ours[i])
		}
	}
}
