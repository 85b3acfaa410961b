//go:build linux

package kmod_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

// relocatedSource has one relocation, in code that never runs, and symbols to point it at.
const relocatedSource = `#include <linux/module.h>
#include <linux/delay.h>
extern void tenon_absent(void) __weak;
extern void msleep(unsigned int) __weak;
void *used[] = {jiffies_to_msecs, msleep, tenon_absent};
asm(".pushsection .text.site, \"ax\"\n.globl site\nsite: .reloc ., R_AARCH64_ABS64, used\n.quad 0\n.popsection\n"
    ".pushsection .text.near, \"ax\"\n.globl near\nnear: ret\n.popsection\n");
MODULE_LICENSE("GPL");
`

// retargeted changes that relocation. Without a symbol, its value is the addend.
func retargeted(module []byte, kind elf.R_AARCH64, symbol string, addend int64) []byte {
	symbols := must.Get(must.Get(elf.NewFile(bytes.NewReader(module))).Symbols())
	index := 1 + slices.IndexFunc(symbols, func(s elf.Symbol) bool { return symbol != "" && s.Name == symbol })
	return damaged(module, func(p patient) {
		entry := p.Bytes(p.Section(".rela.text.site"))
		binary.LittleEndian.PutUint64(entry[8:], elf.R_INFO(uint32(index), uint32(kind)))
		binary.LittleEndian.PutUint64(entry[16:], uint64(addend))
	})
}

// arm64Trials covers each type of relocation against each kind of symbol, and each field's limits.
func arm64Trials(t *testing.T, k *testkernel.Kernel) (trials []trial) {
	module := testenv.Read(t, k.Build(t, map[string]string{"relocated.c": relocatedSource})+"/relocated.ko")
	kernel, doubts := openKernel(k.Root, k.Release), 0
	add := func(name, want string, file []byte) {
		v := verdictOf(kernel, must.Get(kmod.ParseModule("m.ko", file)), kmod.Options{})
		if want == "" && v.CannotTell() {
			doubts++
			return
		}
		trials = append(trials, trial{name: name, files: [][]byte{file}, want: want})
	}
	relocate := func(want string, kind elf.R_AARCH64, symbol string, addend int64) {
		add(fmt.Sprintf("type %d to %s%+#x", kind, symbol, addend), want, retargeted(module, kind, symbol, addend))
	}
	for kind := elf.R_AARCH64_NULL; kind <= 315; kind++ {
		relocate("", kind, "site", 0)
		if kind <= 293 {
			relocate("", kind, "jiffies_to_msecs", 0)
			relocate("", kind, "tenon_absent", 0)
		}
	}
	for kind, bits := range map[elf.R_AARCH64]int{
		elf.R_AARCH64_ABS16: 16, elf.R_AARCH64_ABS32: 32,
		elf.R_AARCH64_MOVW_UABS_G0: 16, elf.R_AARCH64_MOVW_UABS_G1: 32, elf.R_AARCH64_MOVW_UABS_G2: 48,
	} {
		relocate("OK", kind, "", 1<<bits-1)
		relocate("ENOEXEC", kind, "", 1<<bits)
		relocate("ENOEXEC", kind, "", -1)
	}
	limits := func(symbol string, widths map[elf.R_AARCH64]int) {
		for kind, bits := range widths {
			relocate("OK", kind, symbol, 1<<(bits-1)-4)
			relocate("OK", kind, symbol, -1<<(bits-1))
			relocate("ENOEXEC", kind, symbol, 1<<(bits-1))
			relocate("ENOEXEC", kind, symbol, -1<<(bits-1)-4)
		}
	}
	limits("", map[elf.R_AARCH64]int{
		elf.R_AARCH64_MOVW_SABS_G0: 17, elf.R_AARCH64_MOVW_SABS_G1: 33, elf.R_AARCH64_MOVW_SABS_G2: 49,
	})
	limits("site", map[elf.R_AARCH64]int{
		elf.R_AARCH64_PREL16: 16, elf.R_AARCH64_PREL32: 32, elf.R_AARCH64_TSTBR14: 16, elf.R_AARCH64_CONDBR19: 21,
		elf.R_AARCH64_LD_PREL_LO19: 21, elf.R_AARCH64_ADR_PREL_LO21: 21, 287: 17, 289: 33, 291: 49,
	})
	relocate("OK", elf.R_AARCH64_CONDBR19, "near", 0)
	relocate("OK", elf.R_AARCH64_ADR_PREL_PG_HI21, "msleep", 0)
	relocate("ENOEXEC", elf.R_AARCH64_ADR_PREL_PG_HI21, "tenon_absent", 0)
	relocate("ENOEXEC", elf.R_AARCH64_ADR_PREL_PG_HI21, "msleep", 1<<34)

	withoutSection := func(name string) damage { return inHeader(name, func(h []byte) { h[0]++ }) }
	for _, name := range []string{".plt", ".init.plt", ".text.ftrace_trampoline"} {
		add("no "+name, "ENOEXEC", damaged(module, withoutSection(name)))
		add("writable "+name, "OK", damaged(module, inHeader(name, func(h []byte) { h[8] = 7 })))
	}
	add("no trampoline for init code", "", damaged(module, withoutSection(".init.text.ftrace_trampoline")))
	add("no trampoline, and a missing symbol", "ENOENT", damaged(module, withoutSection(".text.ftrace_trampoline"),
		replace(".strtab", "\x00jiffies_to_msecs", "\x00x")))
	add("relocations without addends", "ENOEXEC", damaged(module, inHeader(".rela.data", func(h []byte) { h[4] = 9 })))
	if doubts > 8 { // the short distances to an import
		t.Errorf("%d relocations could not be judged", doubts)
	}
	return trials
}

func TestARM64LoaderAgreesWithTheKernel(t *testing.T) {
	t.Parallel()
	for _, series := range testkernel.Series() {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			k := testkernel.GetOf(t, series, testkernel.ARM64)
			trials, own, signed := loaderTrials(t, k)
			for i := range trials[1:] { // some expect what only x86-64 does; all are still compared
				trials[i+1].want = ""
			}
			trials = append(trials, arm64Trials(t, k)...)
			t.Logf("%d trials", len(trials))
			if rest := runTrials(t, k, "", "", trials); rest != "" {
				t.Error("the guest also said:", rest)
			}
			identity := runTrials(t, k, "nokaslr module.sig_enforce=1", "uname -v; md5sum </proc/kallsyms\n", []trial{
				{name: "unsigned", files: trials[0].files, want: "EKEYREJECTED"},
				{name: "unknown key", files: [][]byte{signed}, want: "EKEYREJECTED"},
				{name: "own", files: [][]byte{own}, want: "OK"},
			})
			checkIdentity(t, k, identity)
		})
	}
}

func TestARM64ModulesOnAnotherBuild(t *testing.T) {
	t.Parallel()
	k, other := testkernel.PairOf(t, testkernel.ARM64)
	// A pair may have all its modules in common, so one more step back is likelier to bring refusals.
	releases := must.Get(testkernel.Releases("6.1", testkernel.ARM64))
	if before := releases[slices.Index(releases, k.Release)+1:]; len(before) > 0 {
		other = must.Get(testkernel.Fetch(before[0]))
	}
	modules := someModules(t, other, 260)
	taken, refused := compareFates(t, k, modules, tryInGuest(t, k, modules, false), kmod.Options{Each: true})
	if taken+refused < 200 {
		t.Errorf("only %d modules were taken and %d refused", taken, refused)
	}
}
