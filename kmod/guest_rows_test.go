//go:build linux

package kmod_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

const (
	hostKmod   = "/bin/kmod"
	crashed    = "a crash"
	cannotTell = "cannot tell"
)

// A probe is one file for a guest to load.
type probe struct {
	name, suffix string
	file         []byte
	// byKmod has this machine's insmod load it. Otherwise the kernel is handed the file as it is,
	// as by a later kmod.
	byKmod bool
	// after are the kernel's own modules to try first.
	after []string
}

func (p probe) write(dir string, i int) string {
	path := fmt.Sprintf("%s/%d.ko%s", dir, i, p.suffix)
	must.Do(os.WriteFile(path, p.file, 0o644))
	return path
}

// askGuest returns the answer to each probe. It boots again after one that crashes or will not go.
func askGuest(t *testing.T, k *testkernel.Kernel, cmdline string, probes []probe) (answers []string) {
	const prologue = `(sleep 600; poweroff -f) &
		ln -s ` + hostKmod + ` /tmp/insmod
		by_kmod() {
			said=$(/tmp/insmod $1 2>&1) && echo OK && return
			case $said in *"module format"*) echo ENOEXEC;; *Invalid*) echo EINVAL;; *) echo "$said";; esac
		}
		report() {
			echo "answer $1"
			stty raw </dev/ttyS1 # waits for the output to drain
			while read name rest; do rmmod "$name"; done </proc/modules
			read name </proc/modules && exit
		}
		`
	for len(answers) < len(probes) {
		const mostInOneBoot = 200
		batch := probes[len(answers):min(len(answers)+mostInOneBoot, len(probes))]
		dir, script := t.TempDir(), prologue
		for i, p := range batch {
			for j, own := range p.after {
				first := probe{file: ownModule(k, own).Bytes()}.write(dir, -i*10-j-1)
				script += "tryload /m/" + filepath.Base(first) + " >/dev/null\n"
			}
			loader := map[bool]string{true: "by_kmod", false: "tryload"}[p.byKmod]
			script += fmt.Sprintf("report \"$(%s /m/%s)\"\n", loader, filepath.Base(p.write(dir, i)))
		}
		out, err := k.Boot(testkernel.Guest{Files: map[string]string{"/m": dir}, Programs: []string{hostKmod},
			Script: script, Cmdline: "softlockup_panic=1 watchdog_thresh=30 " + cmdline})
		before := len(answers)
		for line := range strings.Lines(out) {
			if answer, ok := strings.CutPrefix(line, "answer "); ok {
				answers = append(answers, strings.TrimSpace(answer))
			}
		}
		if err != nil && len(answers) < before+len(batch) {
			answers = append(answers, crashed)
		} else if len(answers) == before {
			t.Fatalf("the guest gave no answer: %s", out)
		}
		must.Do(os.RemoveAll(dir))
	}
	return answers
}

func ownModule(k *testkernel.Kernel, path string) *kmod.Module {
	return must.Get(kmod.OpenModule(must.Get(filepath.Glob(k.Modules() + "/kernel/" + path + ".ko*"))[0]))
}

// askTenon returns its verdict on each probe, on a system with the kmod that the probe asks for.
func askTenon(t *testing.T, k *testkernel.Kernel, cmdline string, probes []probe) []kmod.Verdict {
	verdicts, dir := make([]kmod.Verdict, len(probes)), t.TempDir()
	programs := map[bool][]byte{true: testenv.Read(t, hostKmod), false: []byte("kmod version 31")}
	for byKmod, program := range programs {
		system := t.TempDir()
		must.Do(k.Install(system, false))
		must.Do(os.Mkdir(system+"/bin", 0o755))
		must.Do(os.WriteFile(system+hostKmod, program, 0o755))
		var paths []string
		var places []int
		for i, p := range probes {
			if p.byKmod == byKmod {
				paths = append(paths, p.write(dir, i))
				places = append(places, i)
			}
		}
		root := must.Get(kmod.OpenRoot(system))
		options := kmod.Options{Each: true, Cmdline: cmdline}
		for i, v := range must.Get(root.CheckFiles([]*kmod.Kernel{root.Installed(k.Release)}, paths, options))[0] {
			verdicts[places[i]] = v
		}
	}
	return verdicts
}

func answerOrDoubt(v kmod.Verdict) string {
	if v.CannotTell() {
		return cannotTell
	}
	return answer(v)
}

func packed(t *testing.T, file []byte, command ...string) []byte {
	return []byte(testenv.Run(t, command[0], append(command[1:], "-c", testenv.Write(t, "m.ko", file))...))
}

// inSymbol changes the entry of the symbol with a name.
func inSymbol(name string, change func(entry, name []byte)) damage {
	return func(p patient) {
		names := p.Bytes(p.Section(".strtab"))
		for entry := range slices.Chunk(p.Bytes(p.Section(".symtab")), 24) {
			if text := names[p.Uint32(entry):]; bytes.HasPrefix(text, []byte(name+"\x00")) {
				change(entry, text)
			}
		}
	}
}

// livePatch gives a module built from patchSource a relocation against a symbol in kallsyms.
func livePatch(module []byte, section, symbol string) []byte {
	return damaged(module,
		inHeader(".rela.data_of_the_live_patch", func(h []byte) { h[10] |= 0x10 }),
		replace(".shstrtab", ".rela.data_of_the_live_patch", section+"."),
		inSymbol(placeholder, func(entry, name []byte) {
			copy(name, symbol+"\x00")
			binary.LittleEndian.PutUint16(entry[6:], 0xff20)
		}))
}

const (
	licence     = "#include <linux/module.h>\nMODULE_LICENSE(\"GPL\");\n"
	placeholder = "a_name_that_is_long_enough_to_be_written_over_with_another"
	patchSource = licence + "extern char " + placeholder + "[] __weak;\n" +
		`void *pointer __section(".data_of_the_live_patch") = ` + placeholder + `; MODULE_INFO(livepatch, "Y");`
	startAndStop = `static int start(void) { return 0; } static void stop(void) {}
		module_init(start); module_exit(stop);`
)

// Each row has the answers of 6.1 and, if it differs, of 6.12.
func TestReportedFaultsAgreeWithTheKernel(t *testing.T) {
	t.Parallel()
	for _, series := range testkernel.Series() {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			k := testkernel.Get(t, series)
			probes, wants := reportedFaults(t, k)
			const cmdline = "module_blacklist=dm_mod,llc"
			verdicts := askTenon(t, k, cmdline, probes)
			for i, got := range askGuest(t, k, cmdline, probes) {
				want, doubted := strings.CutSuffix(wants[i], "?")
				answers := strings.Fields(want)
				if isRecent(k) {
					want = answers[len(answers)-1]
				} else {
					want = answers[0]
				}
				if got != want && strings.HasPrefix(k.Release, "6.1") {
					t.Errorf("%s: the guest says %s, expected %s", probes[i].name, got, want)
				}
				if ours := answerOrDoubt(verdicts[i]); ours != got && (ours != cannotTell || !doubted) {
					t.Errorf("%s: the guest says %s, tenon %+v", probes[i].name, got, verdicts[i])
				}
			}
		})
	}
}

// reportedFaults returns the answer that each probe is meant to get. With "?", tenon need not be sure of it.
func reportedFaults(t *testing.T, k *testkernel.Kernel) (probes []probe, wants []string) {
	perCPU := func(size int) string {
		return licence + "DEFINE_PER_CPU(int [" + strconv.Itoa(size/4) + "], data) __aligned(4);"
	}
	dir := k.Build(t, map[string]string{
		"Kbuild": "obj-m := plain.o most.o over.o large.o nvme.o workqueue.o patch.o twice.o\n" +
			"twice-y := one.o two.o\n",
		"plain.c": licence + startAndStop, "patch.c": patchSource,
		"most.c": perCPU(8 << 10), "over.c": perCPU(8<<10 + 4), "large.c": perCPU(16 << 10),
		"nvme.c": licence, "workqueue.c": licence,
		"one.c": licence + "static int level; module_param(level, int, 0444);",
		"two.c": licence + "static int level; module_param(level, int, 0444);",
	})
	built := func(name string) []byte { return testenv.Read(t, dir+"/"+name+".ko") }
	add := func(want string, p probe) { probes, wants = append(probes, p), append(wants, want) }
	for name, want := range map[string]string{
		"plain": "OK", "most": "OK", "over": "ENOMEM", "large": "ENOMEM",
		"nvme": "EINVAL", "workqueue": "EINVAL?", "twice": "EEXIST",
	} {
		add(want, probe{name: name, file: built(name)})
	}
	header := testenv.Write(t, "other.h", []byte("#undef CONFIG_KPROBES\n"))
	other := k.Build(t, map[string]string{"other.c": licence + startAndStop}, "KCFLAGS=-include "+header)
	add("ENOEXEC", probe{name: "built with other options", file: testenv.Read(t, other+"/other.ko")})
	for symbol, want := range map[string]string{
		".klp.sym.vmlinux.kernel_init,0": "OK", ".klp.sym.vmlinux.no_such_symbol,0": "EINVAL",
		".klp.sym.vmlinux.kernel_init,1": "OK", ".klp.sym.vmlinux.kernel_init,2": "EINVAL",
		".klp.sym.vmlinux.type_show,0": "EINVAL", ".klp.sym.vmlinux.type_show,2": "OK",
		".klp.sym.vmlinux.kernel_init": "EINVAL", ".klp.sym.dummy.dummy_setup,0": "EINVAL",
	} {
		add(want, probe{name: symbol, file: livePatch(built("patch"), ".klp.rela.vmlinux", symbol)})
	}
	add("OK", probe{name: "a patch for later",
		file: livePatch(built("patch"), ".klp.rela.dummy", ".klp.sym.dummy.x,0")})
	add("EINVAL", probe{name: "a misnamed patch", file: livePatch(built("patch"), ".klp.other", ".klp.sym.dummy.x,0")})
	add("ENOENT", probe{name: "needs a barred module", file: ownModule(k, "drivers/md/dm-zero").Bytes(),
		after: []string{"drivers/md/dm-mod"}})
	add("ENOENT", probe{name: "needs one that needs a barred module",
		file:  ownModule(k, "net/bridge/br_netfilter").Bytes(),
		after: []string{"net/llc/llc", "net/802/stp", "net/bridge/bridge"}})

	plain := built("plain")
	crc32 := packed(t, plain, "xz", "--check=crc32")
	signedAfter := sign(t, crc32, newKeyPair(t, "rsa:2048"), "-noattr", "-nocerts")
	half := len(plain) / 2
	for _, c := range []struct {
		name             string
		file             []byte
		byKmod, byKernel string
	}{
		{"plain xz", packed(t, plain, "xz"), "OK", "EINVAL"},
		{"SHA-256", packed(t, plain, "xz", "--check=sha256"), "OK", "EINVAL"},
		{"no checksum", packed(t, plain, "xz", "--check=none"), "OK", "OK"},
		{"not packed", plain, "OK", "EINVAL?"},
		{"delta", packed(t, plain, "xz", "--check=crc32", "--delta", "--lzma2"), "OK", "EINVAL"},
		{"x86", packed(t, plain, "xz", "--check=crc32", "--x86", "--lzma2"), "OK", "OK"},
		{"x86 from 16", packed(t, plain, "xz", "--check=crc32", "--x86=start=16", "--lzma2"), "OK", "EINVAL"},
		{"sparc", packed(t, plain, "xz", "--check=crc32", "--sparc", "--lzma2"), "OK", "EINVAL"},
		{"arm64", packed(t, plain, "xz", "--check=crc32", "--arm64", "--lzma2"), "OK", "OK"},
		{"signed after", signedAfter, "EINVAL", "OK"},
		{"two streams", slices.Concat(packed(t, plain[:half], "xz", "-Ccrc32"),
			packed(t, plain[half:], "xz", "-Ccrc32")),
			"OK", "ENOEXEC"},
	} {
		add(c.byKmod, probe{name: c.name + " by kmod", suffix: ".xz", file: c.file, byKmod: true})
		if isRecent(k) {
			add(c.byKernel, probe{name: c.name + " by the kernel", suffix: ".xz", file: c.file})
		}
	}
	add("OK", probe{name: "zstd", suffix: ".zst", file: packed(t, plain, "zstd"), byKmod: true})
	add("ENOEXEC", probe{name: "gzip, which Debian's kmod lacks", suffix: ".gz", file: packed(t, plain, "gzip"),
		byKmod: true})
	return probes, wants
}
