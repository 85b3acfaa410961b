//go:build linux

package kmod_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
)

// listedExports reads a Module.symvers without tenon's parser.
func listedExports(t *testing.T, k *testkernel.Kernel, withModules bool) (rows []string) {
	for line := range strings.Lines(string(testenv.Read(t, must.Get(k.Symvers())))) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if f[2] = strings.ReplaceAll(filepath.Base(f[2]), "-", "_"); withModules || f[2] == "vmlinux" {
			rows = append(rows, strings.Join(f, " "))
		}
	}
	slices.Sort(rows)
	return rows
}

func checkExports(t *testing.T, name string, want []string, wantModules bool) {
	t.Helper()
	exports, withModules, err := openKernel("/", name).Exports()
	must.Do(err)
	var got []string
	for _, e := range exports {
		kind := map[bool]string{false: "EXPORT_SYMBOL", true: "EXPORT_SYMBOL_GPL"}[e.GPLOnly]
		got = append(got, strings.Join([]string{e.CRC.String(), e.Name, e.Owner, kind, e.Namespace}, " "))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) || withModules != wantModules || len(want) < 5000 {
		t.Errorf("%s: %d exports (with modules: %v) differ from the %d of Module.symvers", name, len(got), withModules, len(want))
	}
}

func TestRecoveredExportsEqualSymvers(t *testing.T) {
	t.Parallel()
	older, newer := testkernel.Pair(t)
	for _, k := range []*testkernel.Kernel{older, newer, testkernel.Get(t, "6.12")} {
		checkExports(t, testenv.Write(t, "vmlinuz", testenv.Read(t, k.Image())), listedExports(t, k, false), false)
		checkExports(t, k.Image(), listedExports(t, k, true), true) // its modules lie beside it
	}
	checkExports(t, must.Get(newer.Deb()), listedExports(t, newer, true), true)
}

func TestEveryKindOfImage(t *testing.T) {
	t.Parallel()
	k := testkernel.Get(t, "6.12")
	elf := must.Get(openKernel(k.Root, k.Release).ELF())
	want := listedExports(t, k, false)
	elf = damaged(elf, func(p patient) { // zeros are quick to compress
		for _, name := range []string{".text", ".rodata", ".BTF", ".orc_unwind", ".orc_unwind_ip", ".init.data"} {
			clear(p.Bytes(p.Section(name)))
		}
	})
	plain := testenv.Write(t, "vmlinux", elf)
	gzipped := []byte(testenv.Run(t, "gzip", "-1c", plain))
	bzImage := func(payload []byte) []byte {
		image := testenv.Read(t, k.Image())
		binary.LittleEndian.PutUint32(image[0x24c:], uint32(len(payload)))
		return append(image[:(int(image[0x1f1])+1)*512+int(binary.LittleEndian.Uint32(image[0x248:]))], payload...)
	}
	xz := binary.LittleEndian.AppendUint32([]byte(testenv.Run(t, "xz", "-c", "--check=crc32", "--x86", "--lzma2=preset=0", plain)), uint32(len(elf)))
	for _, image := range [][]byte{elf, gzipped, bzImage(gzipped), bzImage(xz)} {
		checkExports(t, testenv.Write(t, "image", image), want, false)
	}
}

// Each way of naming a kernel gives the same answer, and says what it lacks.
func TestPartialKnowledgeIsListed(t *testing.T) {
	t.Parallel()
	k := testkernel.Get(t, "6.12")
	module := must.Get(kmod.OpenModule(k.Modules() + "/kernel/net/ipv4/ip_gre.ko.xz"))
	symvers := testenv.Write(t, "symvers", testenv.Read(t, must.Get(k.Symvers())))
	for name, want := range map[string]string{
		k.Modules():                         "",
		filepath.Dir(must.Get(k.Symvers())): "signature built-in struct-module-size",
		must.Get(testkernel.Deb("linux-headers-" + k.Release)): "signature built-in struct-module-size",
		symvers: "signature built-in btf machine struct-module-size vermagic layout",
	} {
		v := must.Get(openKernel("/", name).Check([]*kmod.Module{module}, kmod.Options{}))[0]
		if got := strings.Join(v.Unchecked, " "); !v.Loads || got != want {
			t.Errorf("%s: unchecked %q, want %q: %+v", name, got, want, v)
		}
		strict := verdictOf(openKernel("/", name), module, kmod.Options{Strict: true})
		if strict.CannotTell() != (want != "") {
			t.Errorf("%s, strictly: %+v", name, strict)
		}
	}
	v := verdictOf(openKernel("/", testenv.Write(t, "vmlinuz", testenv.Read(t, k.Image()))), module, kmod.Options{})
	if !v.CannotTell() || v.Fits() || v.Problems[0].Kind != kmod.KindUncheckedSymbol {
		t.Errorf("an image alone vouches for imports from its modules: %+v", v)
	}
}

// A kernel that a user built from Debian's source has the user's name in uname -v.
func TestDebiansRulesWithoutItsName(t *testing.T) {
	t.Parallel()
	for _, series := range testkernel.Series() {
		k := testkernel.Get(t, series)
		image := bytes.ReplaceAll(must.Get(openKernel(k.Root, k.Release).ELF()), []byte(" Debian "), []byte(" Nobody "))
		path := must.Get(filepath.Glob(k.Modules() + "/kernel/drivers/net/dummy.ko*"))[0]
		file := damaged(must.Get(kmod.OpenModule(path)).ELF(), dropCRC("rtnl_lock"))
		own := openKernel("/", testenv.Write(t, "vmlinux", image))
		if v := verdictOf(own, must.Get(kmod.ParseModule("a.ko", file)), kmod.Options{}); v.Errno != kmod.EINVAL {
			t.Errorf("%s: %+v", series, v)
		}
	}
}

func TestCacheChangesOnlyTheTime(t *testing.T) {
	k := testkernel.Get(t, "6.1")
	image := testenv.Write(t, "vmlinuz", testenv.Read(t, k.Image()))
	want := listedExports(t, k, false)
	root := t.TempDir()
	must.Do(k.Install(root, true))
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	entries := func() []string { return must.Get(filepath.Glob(cache + "/tenon/kernels/*")) }

	must.Get(openKernel(root, k.Release).Check(someModules(t, k, 5), kmod.Options{Quick: true}))
	if len(entries()) > 0 {
		t.Error("a quick check with headers unpacked the image")
	}
	checkExports(t, image, want, false)
	entry := entries()[0]
	intact := testenv.Read(t, entry)
	for _, content := range [][]byte{nil, intact[:len(intact)/2], []byte(strings.Replace(string(intact), "\n0x", "\n0x1", 1))} {
		must.Do(os.WriteFile(entry, content, 0o600))
		checkExports(t, image, want, false)
	}
	derivations := 0
	for range 2 {
		derive := func(*object.File) ([]byte, error) { derivations++; return []byte("x"), nil }
		must.Get(kernel.Of(openKernel("/", image)).Derive("test", derive))
	}
	if derivations != 1 {
		t.Errorf("derived %d times", derivations)
	}
	t.Setenv("XDG_CACHE_HOME", entry) // a file, so nothing can be written below it
	checkExports(t, image, want, false)
}
