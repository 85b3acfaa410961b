//go:build linux

package kmod_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

// views returns a kernel as tenon sees it with headers and without.
func views(t *testing.T, k *testkernel.Kernel) map[string]*kmod.Kernel {
	root := t.TempDir()
	must.Do(k.Install(root, true))
	return map[string]*kmod.Kernel{"with headers": openKernel(root, k.Release), "without headers": openKernel(k.Root, k.Release)}
}

func isRecent(k *testkernel.Kernel) bool { return kmod.CompareReleases(k.Release, "6.12") >= 0 }

func answer(v kmod.Verdict) string {
	if v.Loads {
		return "OK"
	}
	return string(v.Errno)
}

// A trial loads some files in order. The last one's fate is compared.
type trial struct {
	name  string
	files [][]byte
	// want is the answer of 6.1 and, if it differs, that of 6.12. It shows that the
	// trial meets the check that it is meant for. Other kernels are only compared.
	want string
}

const subjectSource = `#include <linux/module.h>
#include <linux/delay.h>
#include <linux/dma-buf.h>
#include <linux/timekeeping.h>
#ifndef CONFIG_DMA_SHARED_BUFFER
#define dma_buf_put ktime_get
#endif
extern void tenon_absent(void) __weak;
extern void msleep(unsigned int) __weak;
void *used[] = {jiffies_to_msecs, msleep, tenon_absent, ktime_get, dma_buf_put};
int jiffies_to_xsecs;
EXPORT_SYMBOL(jiffies_to_xsecs);
MODULE_INFO(import_ns, "DMA_BUF");
MODULE_INFO(xivepatch, "Y");
MODULE_LICENSE("GPL");
`

const clientSource = `#include <linux/module.h>
#include <linux/timekeeping.h>
#pragma weak ktime_get
extern int vendor_data;
void *used[] = {&vendor_data, ktime_get};
MODULE_LICENSE("GPL");
`

func loaderTrials(t *testing.T, k *testkernel.Kernel) (trials []trial, own, signed []byte) {
	dir := k.Build(t, map[string]string{
		"subject.c": subjectSource,
		"vendor.c":  "#include <linux/module.h>\nint vendor_data;\nEXPORT_SYMBOL(vendor_data);\nMODULE_LICENSE(\"Proprietary\");\n",
		"client.c":  clientSource,
	})
	subject := testenv.Read(t, dir+"/subject.ko")
	vendor := testenv.Read(t, dir+"/vendor.ko")
	client := testenv.Read(t, dir+"/client.ko")
	own = must.Get(kmod.OpenModule(must.Get(filepath.Glob(k.Modules() + "/kernel/drivers/net/dummy.ko*"))[0])).Bytes()
	pair := newKeyPair(t, "rsa:2048")
	signed = sign(t, subject, pair, "-noattr", "-nocerts")

	one := func(name, want string, file []byte) { trials = append(trials, trial{name, [][]byte{file}, want}) }
	harm := func(name, want string, damages ...damage) { one(name, want, damaged(subject, damages...)) }
	two := func(name, want string, first, second []byte) {
		trials = append(trials, trial{name, [][]byte{first, second}, want})
	}
	tail := func(distance int, value byte) damage { return func(p patient) { p.Data[len(p.Data)-distance] = value } }
	const thisModule = ".gnu.linkonce.this_module"
	noVersions := replace(".shstrtab", "__versions", "__x")
	otherRelease := replace(".modinfo", "vermagic=", "vermagic=9")
	missing := replace(".strtab", "\x00jiffies_to_msecs", "\x00x")
	noNamespace := replace(".modinfo", "import_ns=D", "import_ns=X")
	proprietary := replace(".modinfo", "license=GPL", "license=EUL")
	tampered := replace(".modinfo", "intree=", "intrem=")
	strong := func(p patient) { // makes every weak symbol global
		for table := p.Bytes(p.Section(".symtab")); len(table) > 0; table = table[24:] {
			if table[4]>>4 == 2 {
				table[4] -= 1 << 4
			}
		}
	}

	harm("intact", "OK")
	one("signed by the kernel's key", "OK", own)
	one("signed and then changed", "EKEYREJECTED", damaged(own, tampered))
	one("signature too long", "EBADMSG", damaged(own, tail(32, 0x7f)))
	one("signature trailer not zero", "EBADMSG", damaged(own, tail(40, 1)))
	one("signature not PKCS#7", "OK", damaged(own, tail(38, 1)))
	one("unknown key", "OK", signed)
	one("unknown key and then changed", "OK", damaged(signed, replace(".modinfo", "xivepatch", "y")))
	one("enclosed certificate and then changed", "EKEYREJECTED", damaged(sign(t, subject, pair, "-noattr"), replace(".modinfo", "xivepatch", "y")))
	one("signed attributes", "EKEYREJECTED", sign(t, subject, pair, "-nocerts"))
	const rsaScheme, mldsaScheme = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01", "\x06\x09\x60\x86\x48\x01\x65\x03\x04\x03\x12"
	scheme := func(oid string) damage {
		return func(p patient) { copy(p.Data[bytes.LastIndex(p.Data, []byte(rsaScheme)):], oid) }
	}
	one("RSA-PSS and enclosed certificate", "OK", sign(t, subject, pair, "-noattr", "-keyopt", "rsa_padding_mode:pss"))
	one("RSA-PSS and signed attributes", "OK", sign(t, subject, pair, "-nocerts", "-keyopt", "rsa_padding_mode:pss"))
	one("sha256WithRSA and signed attributes", "OK", damaged(sign(t, subject, pair, "-nocerts"), scheme(rsaScheme[:10]+"\x0b")))
	one("ML-DSA and signed attributes", "OK", damaged(sign(t, subject, pair, "-nocerts"), scheme(mldsaScheme)))
	const sha2 = "\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02" // then 1 for SHA-256, and 6 for SHA-512/256
	one("unknown hash and signed attributes", "OK", bytes.ReplaceAll(sign(t, subject, pair, "-nocerts"), []byte(sha2+"\x01"), []byte(sha2+"\x06")))
	harm("wrong machine", "ENOEXEC", func(p patient) { p.Data[18] ^= 62 ^ 183 })
	harm("not relocatable", "ENOEXEC", func(p patient) { p.Data[16] = 3 })
	one("truncated", "ENOEXEC", subject[:len(subject)/2])
	harm("no symbol table", "ENOEXEC", inHeader(".symtab", func(h []byte) { h[4] = 1 }))
	harm("no struct module", "ENOEXEC", inHeader(thisModule, func(h []byte) { h[0]++ }))
	harm("struct module size", "OK ENOEXEC", inHeader(thisModule, func(h []byte) { h[32]++ }))
	harm("module_layout differs", "ENOEXEC", flipCRC("module_layout"))
	harm("module_layout absent", "ENOEXEC", dropCRC("module_layout"))
	harm("module_layout before symbols", "ENOEXEC", flipCRC("module_layout"), missing)
	harm("vermagic flags", "ENOEXEC", replace(".modinfo", " SMP ", " UMP "))
	harm("vermagic release", "OK", otherRelease)
	harm("vermagic release without versions", "ENOEXEC", otherRelease, noVersions)
	harm("no versions", "OK", noVersions)
	harm("no vermagic", "OK", replace(".modinfo", "vermagic=", "x"))
	harm("live patch", "OK", replace(".modinfo", "xivepatch", "l"))
	harm("writable code", "ENOEXEC", inHeader(".data", func(h []byte) { h[8] |= 4 }))
	harm("missing symbol", "ENOENT", missing)
	harm("absent symbol not weak", "ENOENT", strong)
	harm("GPL-only", "ENOENT", proprietary)
	harm("no licence", "ENOENT", replace(".modinfo", "license=", "x"))
	harm("CRC differs", "EINVAL", flipCRC("ktime_get"))
	harm("CRC absent", "EINVAL", dropCRC("ktime_get"))
	harm("weak CRC differs", "EINVAL", flipCRC("msleep"))
	harm("weak CRC absent", "EINVAL", dropCRC("msleep"))
	harm("namespace", "EINVAL", noNamespace)
	for _, symbol := range []string{"ktime_get", "msleep", "dma_buf_put"} {
		harm("the last failure counts: "+symbol, "", missing, flipCRC(symbol))
	}
	harm("common symbol", "ENOEXEC", func(p patient) {
		table := p.Bytes(p.Section(".symtab"))
		copy(table[len(table)-24+6:], "\xf2\xff")
	})
	harm("relocation type", "ENOEXEC", inSection(".rela.data", "", func(data []byte, _ int) { data[8] = 9 }))
	harm("relocation target", "ENOEXEC", inSection(".data", "", func(data []byte, _ int) { copy(data, bytes.Repeat([]byte{1}, 16)) }))
	harm("relocation overflow", "ENOEXEC", inSection(".rela__ksymtab", "", func(data []byte, _ int) { data[8] = 10 }))
	harm("duplicate export", "ENOEXEC", replace("__ksymtab_strings", "jiffies_to_x", "jiffies_to_u"))
	harm("no retpoline", "OK", replace(".modinfo", "retpoline=", "x"))
	two("proprietary and GPL-only", "ENOENT", vendor, damaged(client, strong))
	two("proprietary and weak GPL-only", "", vendor, client)
	two("a set", "OK", damaged(vendor, replace(".modinfo", "license=Proprietary", "license=GPL\x00")), damaged(client, strong))
	two("a set with another CRC", "EINVAL", damaged(vendor, replace(".modinfo", "license=Proprietary", "license=GPL\x00")), damaged(client, flipCRC("vendor_data")))
	two("a failed provider", "ENOENT", damaged(vendor, flipCRC("module_layout")), client)
	two("weak GPL-only is NULL", "OK", vendor, damaged(client, proprietary, flipCRC("ktime_get")))
	return trials, own, signed
}

// runTrials compares the guest's answers with tenon's, and returns the rest of what
// the guest printed.
func runTrials(t *testing.T, k *testkernel.Kernel, cmdline, prologue string, trials []trial) string {
	dir, script := t.TempDir(), prologue
	paths := make([][]string, len(trials))
	for i, trial := range trials {
		for j, file := range trial.files {
			name := fmt.Sprintf("/%d-%d.ko", i, j)
			if file[0] == 0xfd {
				name += ".xz"
			}
			must.Do(os.WriteFile(dir+name, file, 0o644))
			paths[i] = append(paths[i], dir+name)
			script += "answer=$(tryload /m" + name + ")\n"
		}
		script += "echo $answer; while read name rest; do rmmod $name; done </proc/modules\n"
	}
	lines := strings.Split(strings.TrimSpace(k.Run(t, testkernel.Guest{Files: map[string]string{"/m": dir}, Script: script, Cmdline: cmdline})), "\n")
	rest, answers := lines[:len(lines)-len(trials)], lines[len(lines)-len(trials):]
	root := must.Get(kmod.OpenRoot("/"))
	for view, kernel := range views(t, k) {
		for i, trial := range trials {
			if want := strings.Fields(trial.want); len(want) > 0 && strings.HasPrefix(k.Release, "6.1") {
				if isRecent(k) {
					want = want[len(want)-1:]
				}
				if answers[i] != want[0] {
					t.Errorf("%s: the guest says %s, expected %s", trial.name, answers[i], want[0])
				}
			}
			verdicts := must.Get(root.CheckFiles([]*kmod.Kernel{kernel}, paths[i], kmod.Options{Cmdline: cmdline}))[0]
			if v := verdicts[len(verdicts)-1]; answer(v) != answers[i] || len(uncheckedRules(v)) > 0 {
				t.Errorf("%s, %s: the guest says %s, tenon %+v", trial.name, view, answers[i], v)
			}
		}
	}
	return strings.Join(rest, "\n")
}

func TestEveryLoaderCheckAgreesWithTheKernel(t *testing.T) {
	t.Parallel()
	for _, series := range testkernel.Series() {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			k := testkernel.Get(t, series)
			trials, own, signed := loaderTrials(t, k)
			if rest := runTrials(t, k, "", "", trials); rest != "" {
				t.Error("the guest also said:", rest)
			}
			unsigned := trials[0].files
			runTrials(t, k, "lockdown=integrity", "", []trial{
				{"unsigned", unsigned, "EPERM"}, {"unknown key", [][]byte{signed}, "EPERM"}, {"own", [][]byte{own}, "OK"},
			})
			identity := runTrials(t, k, "nokaslr module.sig_enforce=1 module_blacklist=x,dummy", "uname -v; md5sum </proc/kallsyms\n", []trial{
				{"unsigned", unsigned, "EKEYREJECTED"}, {"unknown key", [][]byte{signed}, "EKEYREJECTED"}, {"blacklisted", [][]byte{own}, "EPERM"},
			})
			checkIdentity(t, k, identity)
		})
	}
}

// checkIdentity takes what a guest without KASLR prints for its version and its symbol map.
func checkIdentity(t *testing.T, k *testkernel.Kernel, identity string) {
	kernel, sum := openKernel(k.Root, k.Release), md5.New()
	for _, s := range must.Get(kernel.Symbols()).Symbols {
		fmt.Fprintf(sum, "%016x %c %s\n", s.Address, s.Type, s.Name)
	}
	if got := fmt.Sprintf("%s\n%x  -", must.Get(kernel.Build()).Version, sum.Sum(nil)); got != identity {
		t.Errorf("version and symbol map: got\n%s\nthe guest has\n%s", got, identity)
	}
}
