package kmod_test

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod"
)

const (
	preamble = `MODULE("a_mod", "6.1.0-1 SMP modversions ", "GPL");`
	symvers  = "0x1 module_layout vmlinux EXPORT_SYMBOL\n0x80000002 plain vmlinux EXPORT_SYMBOL\n" +
		"0x3 ours vmlinux EXPORT_SYMBOL_GPL module:b,a-*\n0x4 theirs vmlinux EXPORT_SYMBOL_GPL module:a,b-*\n"
	config    = "CONFIG_X86_64=y\nCONFIG_SMP=y\nCONFIG_MODVERSIONS=y\n"
	enforcing = "CONFIG_MODULE_SIG=y\nCONFIG_MODULE_SIG_FORCE=y\n"
)

func TestModulesOfAnyMachine(t *testing.T) {
	const source = preamble + `VERSION(module_layout, 1); IMPORT(plain, 0x80000002);
		EXPORT(one, 0x11223344, "", ""); EXPORT(two, 5, "_gpl", "SPACE"); EXPORT(three, 6, "_gpl", "");
		char a IN(".plt"), b IN(".init.plt"), c IN(".text.ftrace_trampoline");`
	want := []kmod.Export{
		{Name: "one", Owner: "a_mod", CRC: 0x11223344},
		{Name: "two", Owner: "a_mod", Namespace: "SPACE", CRC: 5, GPLOnly: true},
		{Name: "three", Owner: "a_mod", CRC: 6, GPLOnly: true},
	}
	for _, target := range []string{"x86_64", "i386", "aarch64", "aarch64_be", "armv7", "mips", "mips64el", "powerpc", "powerpc64", "riscv64", "s390x"} {
		m := must.Get(kmod.ParseModule("a.ko", compile(t, "clang-19 --target="+target+"-linux-gnu", source)))
		if !slices.Equal(m.Exports, want) || !slices.Equal(m.Imports, []kmod.Import{{Name: "plain", CRC: 0x80000002, HasCRC: true}}) {
			t.Errorf("%s: exports %v, imports %v", target, m.Exports, m.Imports)
		}
		if v := verdictOf(kmod.NewKernel("6.1.0-1", symvers, ""), m, kmod.Options{}); !v.Loads {
			t.Errorf("%s: %+v", target, v)
		}
		if v := verdictOf(kmod.NewKernel("6.1.0-1", symvers, config), m, kmod.Options{}); (kinds(v.Problems) == "wrong-machine") == (target == "x86_64") {
			t.Errorf("%s on x86-64: %+v", target, v)
		}
	}
}

// The loaders of these machines supply some symbols themselves.
func TestSymbolsThatTheLoaderSupplies(t *testing.T) {
	for target, source := range map[string]string{
		"powerpc64": `VERSION(plain, 0x80000002); __asm__(".text; bl .plain; .quad .TOC.");`,
		"s390x":     `IMPORT(plain, 0x80000002); __asm__(".text; larl %r12, _GLOBAL_OFFSET_TABLE_");`,
	} {
		m := must.Get(kmod.ParseModule("a.ko", compile(t, "clang-19 --target="+target+"-linux-gnu", preamble+source)))
		if !slices.Equal(m.Imports, []kmod.Import{{Name: "plain", CRC: 0x80000002, HasCRC: true}}) {
			t.Errorf("%s: imports %v", target, m.Imports)
		}
	}
}

func verdictOf(k *kmod.Kernel, m *kmod.Module, options kmod.Options) kmod.Verdict {
	return must.Get(k.Check([]*kmod.Module{m}, options))[0]
}

// The layouts here are written from the kernel's sources, for kernels that the
// tests cannot boot.
func TestExportLayoutsOfOtherReleases(t *testing.T) {
	const strs = `.section __ksymtab_strings,"a"; 1: .asciz "one"; 2: .asciz "two"; 3: .asciz "NS"; .data; v: .long 0; .section __ksymtab,"a";`
	for name, c := range map[string]struct{ table, crcs, want string }{
		"3.10": {".quad v, 1b, v, 2b", ".weak c1, c2; c1 = 7; c2 = 8; .quad c1, c2", "one 7  false, two 8  false, "},
		"4.19": {".long v-., 1b-., v-., 2b-.", ".weak c1, c2; c1 = 7; c2 = 8; .long c1, c2", "one 7  false, two 8  false, "},
		"5.4":  {".long v-., 1b-., 0, v-., 2b-., 3b-.", ".long c1-., c2-.; .section .rodata; c1: .long 7; c2: .long 8", "one 7  false, two 8 NS false, "},
		"7.1":  {".long v-., 1b-., 3b-., v-., 2b-., 3b-.", `.long 7, 8; .section __kflagstab,"a"; .byte 0, 1`, "one 7 NS false, two 8 NS true, "},
	} {
		source := fmt.Sprintf("%s __asm__(%q);", preamble, strs+c.table+`; .section __kcrctab,"a";`+c.crcs+"; .text")
		got := ""
		for _, e := range must.Get(kmod.ParseModule("a.ko", compile(t, "gcc", source))).Exports {
			got += fmt.Sprintf("%s %d %s %v, ", e.Name, uint32(e.CRC), e.Namespace, e.GPLOnly)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRulesFollowReleaseAndConfig(t *testing.T) {
	const (
		layout   = "VERSION(module_layout, 1);"
		extended = layout + `IMPORT(plain, 9); unsigned crcs[] IN("__version_ext_crcs") = {1, 0x80000002};
			char names[] IN("__version_ext_names") = "module_layout\0plain";`
		onlyExtended = `unsigned crcs[] IN("__version_ext_crcs") = {1};
			char names[] IN("__version_ext_names") = "module_layout";`
		ubuntu = `REFER(plain); struct { unsigned n1, c1; char a[8]; unsigned n2, c2; char b[16]; unsigned end; }
			packed IN("__versions") = {16, %#x, "plain", 24, 1, "module_layout"};`
		writable = layout + `__asm__(".section .odd,\"awx\"; .byte 0; .text");`
	)
	for _, c := range []struct{ release, symvers, option, source, problems string }{
		{"6.14.0", symvers, "", extended, ""},
		{"6.1.0-1", symvers, "", extended, "crc-mismatch?"},
		{"6.1.0-1", symvers, "", strings.Replace(extended, "plain, 9", "plain, 0x80000002", 1), ""},
		{"6.14.0", symvers, "", onlyExtended, "vermagic"},
		{"6.14.0", symvers, "", layout + `unsigned crcs[] IN("__version_ext_crcs") = {1};`, "bad-elf"},
		{"5.14.0-503.el9_5", symvers, "", layout, "struct-module-size?"},
		{"6.1.0-1", symvers, "CONFIG_VERSION_SIGNATURE", layout + "REFER(plain);", ""},
		{"6.1.0-1", symvers, "", layout + `char data[8196] IN(".data..percpu");`, "too-large"},
		{"6.12.0", symvers, "CONFIG_MEM_ALLOC_PROFILING", layout + `char data[8196] IN(".data..percpu");`,
			"too-large?"},
		{"6.1.0-1", symvers, "", layout + "char data[1 << 30];", "too-large?"},
		{"6.1.0-1", symvers, "CONFIG_CONSTRUCTORS", layout + `long a IN(".ctors"), b IN(".init_array");`, "bad-elf"},
		{"6.1.0-1", symvers, `CONFIG_CMDLINE="nomodule"` + "\nX", layout, "disabled"},
		{"6.1.0-1", symvers, "", layout + `VERSION(plain, 0x80000002); __asm__(".text; movl $plain, %eax");`,
			"bad-relocation?"},
		{"6.2.0", symvers, "", fmt.Sprintf(ubuntu, uint32(0x80000002)), ""},
		{"6.2.0", symvers, "", fmt.Sprintf(ubuntu, 9), "crc-mismatch"},
		{"6.1.0-1", symvers, "", layout + "IMPORT(plain, 0x180000002);", "crc-mismatch"},
		{"6.16.0", symvers, "", layout + "IMPORT(ours, 3);", ""},
		{"6.16.0", symvers, "", layout + "IMPORT(theirs, 4);", "namespace"},
		{"6.16.0", symvers, "", layout + `INFO("import_ns=module:a,b-*");`, "private-namespace"},
		{"6.1.0-1", symvers, "CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS", layout + "IMPORT(theirs, 4);", ""},
		{"6.1.0-1", symvers, "", layout + "REFER(plain);", "missing-crc?"},
		{"3.10.0", symvers, "", layout + "REFER(plain);", "missing-crc"},
		{"6.1.0-1", symvers, "", "REFER(plain);", "no-versions"},
		{"6.1.0-1", symvers, "CONFIG_MODULE_FORCE_LOAD", "REFER(plain);", ""},
		{"6.1.0-1", symvers, "CONFIG_STRICT_MODULE_RWX", writable, "writable-code"},
		{"5.4.0", symvers, "CONFIG_STRICT_MODULE_RWX", writable, "writable-code?"},
		{"6.1.0-1", symvers, "", layout + `INFO("livepatch=Y");`, "livepatch"},
		{"6.1.0-1", symvers, "", layout + `EXPORT(plain, 1, "", "");`, "duplicate-export"},
		{"6.1.0-1", "0x0 plain vmlinux", "", layout + "IMPORT(plain, 9);", ""},
		{"6.1.0-2", "0x0 plain vmlinux", "", layout + "IMPORT(plain, 9);", "vermagic"},
	} {
		options := config
		if c.option != "" {
			options += c.option + "=y"
		}
		v := verdictOf(kmod.NewKernel(c.release, c.symvers, options), must.Get(kmod.ParseModule("a.ko", compile(t, "gcc", preamble+c.source))), kmod.Options{})
		if kinds(v.Problems) != c.problems || v.Loads != (c.problems == "") {
			t.Errorf("%s %s %s: want %q, got %+v", c.release, c.option, c.source, c.problems, v)
		}
		if unchecked := strings.Join(uncheckedRules(v), " "); v.Loads && unchecked != "built-in struct-module-size" {
			t.Errorf("%s %s %s: unchecked %q", c.release, c.option, c.source, unchecked)
		}
	}
}

func TestSignaturesByOpenSSL(t *testing.T) {
	module := compile(t, "gcc", preamble+`VERSION(module_layout, 1); INFO("note=1");`)
	k := kmod.NewKernel("6.1.0-1", symvers, config+enforcing+"CONFIG_CRYPTO_ECDSA=y")
	expect := func(what, want string, file []byte, certificate string) {
		options := kmod.Options{Certificates: must.Get(kmod.ReadCertificates(certificate))}
		if v := verdictOf(k, must.Get(kmod.ParseModule("a.ko", file)), options); kinds(v.Problems) != want {
			t.Errorf("%s: want %q, got %+v", what, want, v)
		}
	}
	authority := newKeyPair(t, "rsa:2048", "-subj", "/CN=authority")
	for _, pair := range []string{newKeyPair(t, "rsa:2048"), newKeyPair(t, "ec", "-pkeyopt", "ec_paramgen_curve:P-384")} {
		_, rest := pem.Decode(testenv.Read(t, pair))
		block, _ := pem.Decode(rest)
		der := testenv.Write(t, "cert.der", block.Bytes)
		for _, flags := range []string{"-md sha1", "-md sha224", "-md sha256", "-md sha384", "-md sha512", "-md sha256 -keyid"} {
			signed := sign(t, module, pair, strings.Fields("-noattr -nocerts "+flags)...)
			expect(flags, "", signed, pair)
			expect(flags, "", signed, der)
			expect(flags, "bad-signature", damaged(signed, replace(".modinfo", "note=1", "note=2")), pair)
			expect(flags, "unknown-key?", signed, authority) // the built-in keys are unknown
		}
	}
	issued := newKeyPair(t, "rsa:2048", "-CA", authority)
	expect("a chain", "", sign(t, module, issued, "-noattr"), authority)
	expect("unsigned", "unsigned", module, authority)
}

func TestSymversAsPeopleSaveIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		var want []kmod.Export
		content := pick("", "\ufeff")
		for i := range rapid.IntRange(1, 5).Draw(t, "rows") {
			e := kmod.Export{Name: fmt.Sprint("s", i), Owner: "a_b", CRC: kmod.CRC(rapid.Uint32().Draw(t, "crc"))}
			fields := []string{fmt.Sprintf(pick("0x%08x", "0X%X"), uint32(e.CRC)), e.Name, "drivers/a-b"}
			if layout := pick("oldest", "typed", "5.4", "today"); layout != "oldest" {
				kind := pick("EXPORT_SYMBOL", "EXPORT_SYMBOL_GPL")
				fields = append(fields, kind)
				e.GPLOnly = kind != "EXPORT_SYMBOL"
				if layout != "typed" {
					e.Namespace = pick("", "NS")
					fields = slices.Insert(fields, map[string]int{"5.4": 2, "today": 4}[layout], e.Namespace)
				}
			}
			content += strings.Join(fields, pick("\t", " ", "   ")) + pick("\n", "\r\n", " \n\n")
			want = append(want, e)
		}
		if got, _, err := kmod.NewKernel("", content, "").Exports(); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q: got %v, %v", content, got, err)
		}
	})
}

func TestCompareReleases(t *testing.T) {
	ascending := []string{"4.9", "4.9.0", "4.19.0-9", "4.19.0-10", "4.19.0-10-rt", "6.2.0", "6.12.9+deb12", "6.12.100+deb12"}
	for i, a := range ascending {
		for j, b := range ascending {
			if got := kmod.CompareReleases(a, b); got < 0 != (i < j) || got == 0 != (i == j) {
				t.Errorf("CompareReleases(%s, %s) = %d", a, b, got)
			}
		}
	}
}

// FuzzModule also holds the sparse reader to the answers of the whole one.
func FuzzModule(f *testing.F) {
	module := compile(f, "gcc", preamble+`VERSION(module_layout, 1); IMPORT(plain, 2); EXPORT(one, 1, "", "NS");`)
	f.Add(module)
	f.Add(sign(f, module, newKeyPair(f, "ec", "-pkeyopt", "ec_paramgen_curve:P-256"), "-noattr"))
	k := kmod.NewKernel("6.1.0-1", symvers, config+"CONFIG_MODULE_SIG=y")
	root := must.Get(kmod.OpenRoot("/"))
	path := filepath.Join(f.TempDir(), "a.ko")
	f.Fuzz(func(t *testing.T, data []byte) {
		must.Do(os.WriteFile(path, data, 0o644))
		sparse := must.Get(root.CheckFiles([]*kmod.Kernel{k}, []string{path}, kmod.Options{Quick: true}))[0][0]
		m, err := kmod.ParseModule(path, data)
		if err != nil {
			return
		}
		verdictOf(k, m, kmod.Options{})
		if whole := verdictOf(k, m, kmod.Options{Quick: true}); !reflect.DeepEqual(whole, sparse) {
			t.Errorf("whole: %+v\nsparse: %+v", whole, sparse)
		}
	})
}
