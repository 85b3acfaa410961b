package kmod_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

func put(root, path string, content []byte) {
	path = filepath.Join(root, path)
	must.Do(os.MkdirAll(filepath.Dir(path), 0o755))
	must.Do(os.WriteFile(path, content, 0o644))
}

// The firmware is a stand-in: files where efivarfs has them.
func TestKeysFromTheFirmware(t *testing.T) {
	t.Parallel()
	const (
		variables  = "/sys/firmware/efi/efivars/"
		secureBoot = variables + "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
		owner      = variables + "MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23"
		firmware   = variables + "db-d719b2cb-3d3a-4596-a3bc-dad00e67656f"
		attributes = "\x06\x00\x00\x00"
	)
	rsa := newKeyPair(t, "rsa:2048")
	ecdsa := newKeyPair(t, "ec", "-pkeyopt", "ec_paramgen_curve:P-384")
	for _, c := range []struct{ series, pair, list, secure, want string }{
		{"6.1", rsa, owner, "\x01", "OK"},
		{"6.1", rsa, owner, "\x00", "EKEYREJECTED"},
		{"6.1", rsa, firmware, "\x00", "OK"},
		{"6.1", ecdsa, owner, "\x01", "EKEYREJECTED"}, // it has no CONFIG_CRYPTO_ECDSA
		{"6.12", ecdsa, owner, "\x01", "OK"},
	} {
		k, root := testkernel.Get(t, c.series), t.TempDir()
		must.Do(k.Install(root, false))
		_, rest := pem.Decode(testenv.Read(t, c.pair))
		certificate, _ := pem.Decode(rest)
		put(root, c.list, append([]byte(attributes+"the head of a list"), certificate.Bytes...))
		put(root, secureBoot, []byte(attributes+c.secure))
		path := must.Get(filepath.Glob(k.Modules() + "/kernel/drivers/net/dummy.ko*"))[0]
		signed := sign(t, must.Get(kmod.OpenModule(path)).ELF(), c.pair, "-noattr", "-nocerts")
		m := must.Get(kmod.ParseModule("a.ko", signed))
		v := verdictOf(openKernel(root, k.Release), m, kmod.Options{EnforceSignatures: true})
		if got := map[bool]string{true: "OK"}[v.Loads] + string(v.Errno); got != c.want {
			t.Errorf("%+v: %+v", c, v)
		}
	}
}

// The kernel is a stand-in, made from what Android's sources say.
func TestProtectedSymbols(t *testing.T) {
	const exports = symvers + "0x5 listed vmlinux EXPORT_SYMBOL\n0x6 rfkill_alloc net/rfkill EXPORT_SYMBOL\n"
	k := kmod.NewKernel("6.6.1", exports, config+enforcing+"CONFIG_MODULE_SIG_PROTECT=y")
	list := must.Get(kmod.ReadStableABI(testenv.Write(t, "list", []byte("listed\n"))))
	pair := newKeyPair(t, "rsa:2048")
	for _, c := range []struct {
		source string
		list   *kmod.StableABI
		signed bool
		want   string
	}{
		{"IMPORT(listed, 5);", list, false, ""},
		{"IMPORT(listed, 5);", nil, false, "protected-symbol?"},
		{"IMPORT(plain, 0x80000002);", list, false, "protected-symbolEACCES"},
		{"IMPORT(plain, 0x80000002);", list, true, ""},
		{`EXPORT(rfkill_alloc, 6, "", "");`, list, false, "protected-symbol?"},
		{`EXPORT(rfkill_alloc, 6, "", "");`, list, true, ""},
		{`EXPORT(novel, 6, "", "");`, list, false, ""},
	} {
		file := compile(t, "gcc", preamble+"VERSION(module_layout, 1);"+c.source)
		if c.signed {
			file = sign(t, file, pair, "-noattr", "-nocerts")
		}
		options := kmod.Options{StableABI: c.list, Certificates: must.Get(kmod.ReadCertificates(pair))}
		v := verdictOf(k, must.Get(kmod.ParseModule("a.ko", file)), options)
		if kinds(v.Problems)+string(v.Errno) != c.want {
			t.Errorf("%+v: %+v", c, v)
		}
	}
}

func TestCodeWithoutTheKernelsDefences(t *testing.T) {
	k := kmod.NewKernel("6.1.0-1", symvers+"0x7 __x86_return_thunk vmlinux EXPORT_SYMBOL",
		config+"CONFIG_RETHUNK=y\nCONFIG_X86_KERNEL_IBT=y")
	const source = preamble + `VERSION(module_layout, 1); VERSION(__x86_return_thunk, 7); INFO("intree=Y");
		int init_module(void) { return 0; }`
	for flags, want := range map[string]string{
		"-fcf-protection=none":                                  "no-return-thunks no-endbr",
		"-fcf-protection=branch":                                "no-return-thunks",
		"-fcf-protection=branch -mfunction-return=thunk-extern": "",
	} {
		v := verdictOf(k, must.Get(kmod.ParseModule("a.ko", compile(t, "gcc "+flags, source))), kmod.Options{})
		if !v.Fits() || kinds(v.Warnings) != want {
			t.Errorf("%s: %+v", flags, v)
		}
	}
}
