//go:build linux

package kmod_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
)

// unified adds sections to systemd's stub, as its manual does. Each is a name and a file.
func unified(t *testing.T, k *testkernel.Kernel, stubPackage string, sections ...[2]string) string {
	root := must.Get(testkernel.Package(stubPackage))
	stub := must.Get(filepath.Glob(root + "/usr/lib/systemd/boot/efi/linux*.stub"))[0]
	out := filepath.Join(t.TempDir(), "linux.efi")
	var args []string
	for i, s := range sections {
		args = append(args, "--add-section", s[0]+"="+s[1],
			"--change-section-vma", fmt.Sprintf("%s=%#x", s[0], (i+1)<<20))
	}
	testenv.Run(t, k.Tool("objcopy"), append(args, stub, out)...)
	return out
}

// zboot has the header of drivers/firmware/efi/libstub/zboot-header.S, and no code.
func zboot(t *testing.T, method, packed string) string {
	payload, image := testenv.Read(t, packed), make([]byte, 4096)
	copy(image, "MZ\x00\x00zimg")
	binary.LittleEndian.PutUint32(image[8:], uint32(len(image)))
	binary.LittleEndian.PutUint32(image[12:], uint32(len(payload)))
	copy(image[24:], method)
	return testenv.Write(t, "vmlinuz.efi", slices.Concat(image, payload, []byte("what follows")))
}

func TestKernelsAsTheyShip(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "mkbootimg", "gzip", "lz4", "zstd")
	arm := testkernel.GetOf(t, "6.1", testkernel.ARM64)
	x86 := testkernel.Get(t, "6.12")
	packed := func(program string, flags ...string) string {
		return testenv.Write(t, "packed", []byte(testenv.Run(t, program, append(flags, "-1", "-c", arm.Image())...)))
	}
	gz, lz4, zstd := packed("gzip"), packed("lz4", "-l"), packed("zstd")
	const tree = "\xd0\x0d\xfe\xed and the rest of a device tree"
	gzWithTree := testenv.Write(t, "Image.gz-dtb", append(testenv.Read(t, gz), tree...))
	cmdline := strings.Repeat("quiet ", 100) + "module.sig_enforce=1" // too long for Android's first field
	cmdlineFile := testenv.Write(t, "cmdline", []byte(cmdline+"\n"))
	android := func(version, image string) string {
		out := filepath.Join(t.TempDir(), "boot.img")
		testenv.Run(t, "mkbootimg", "--header_version", version, "--kernel", image, "--ramdisk", cmdlineFile,
			"--dtb", cmdlineFile, "--cmdline", cmdline, "--output", out)
		return out
	}
	uki := func(k *testkernel.Kernel, stub, image string) string {
		return unified(t, k, stub, [2]string{".cmdline", cmdlineFile}, [2]string{".linux", image})
	}
	for name, c := range map[string]struct {
		*testkernel.Kernel
		path, cmdline string
	}{
		"Image.gz":          {arm, gz, ""},
		"zboot, gzip":       {arm, zboot(t, "gzip", gz), ""},
		"unified, x86-64":   {x86, uki(x86, "systemd-boot-efi", x86.Image()), cmdline},
		"unified, arm64":    {arm, uki(arm, "systemd-boot-efi:arm64", arm.Image()), cmdline},
		"unified, zboot":    {arm, uki(arm, "systemd-boot-efi:arm64", zboot(t, "zstd", zstd)), cmdline},
		"Android 0, gz-dtb": {arm, android("0", gzWithTree), cmdline},
		"Android 2, raw":    {arm, android("2", arm.Image()), cmdline},
		"Android 3, LZ4":    {arm, android("3", lz4), cmdline},
	} {
		t.Run(name, func(t *testing.T) {
			checkExports(t, c.path, listedExports(t, c.Kernel, false), false)
			facts := must.Get(kernel.Of(openKernel("/", c.path)).Facts())
			if facts.Release != c.Release || facts.Cmdline != c.cmdline {
				t.Errorf("release %q, command line %q", facts.Release, facts.Cmdline)
			}
			whole := testenv.Read(t, c.path)
			_, err := must.Get(kmod.OpenRoot("/")).Kernel(testenv.Write(t, "half", whole[:len(whole)/2]))
			if err == nil {
				t.Error("half of it was taken for a kernel")
			}
		})
	}
	_, err := must.Get(kmod.OpenRoot("/")).Kernel(zboot(t, "lzo", cmdlineFile))
	if err == nil || !strings.Contains(err.Error(), "packed with 'lzo'") {
		t.Errorf("another compression: %v", err)
	}
}

func TestARM64ImageYieldsWhatHeadersDo(t *testing.T) {
	t.Parallel()
	for _, series := range testkernel.Series() {
		k := testkernel.GetOf(t, series, testkernel.ARM64)
		alone := testenv.Write(t, "Image", testenv.Read(t, k.Image()))
		checkExports(t, alone, listedExports(t, k, false), false)
		checkExports(t, k.Image(), listedExports(t, k, true), true)
		checkOwnModule(t, k, alone)
		if btf := must.Get(openKernel("/", alone).BTF()); !bytes.Contains(btf, []byte("\x00task_struct\x00")) {
			t.Errorf("%s: %d bytes of BTF lack task_struct", series, len(btf))
		}
	}
}

// checkOwnModule enforces signatures, so the image must yield its certificate.
func checkOwnModule(t *testing.T, k *testkernel.Kernel, image string) {
	m := must.Get(kmod.OpenModule(must.Get(filepath.Glob(k.Modules() + "/kernel/drivers/net/dummy.ko*"))[0]))
	v := verdictOf(openKernel("/", image), m, kmod.Options{EnforceSignatures: true})
	if !v.Loads || slices.Contains(v.Unchecked, "signature") {
		t.Errorf("%s: %+v", k.Release, v)
	}
}

func TestPPC64CertificateIsFound(t *testing.T) {
	t.Parallel()
	k := testkernel.GetOf(t, "6.1", testkernel.PPC64)
	image := k.Root + "/boot/vmlinux-" + k.Release
	checkOwnModule(t, k, image)
}
