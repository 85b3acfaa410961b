//go:build linux

package weak_test

import (
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod/weak"
)

func TestOverridesGoByTheNameOfTheFile(t *testing.T) {
	eachKind(t, func(s system) {
		s.module("6.5/kernel/my-drv.ko")
		s.module("6.1/updates/dkms/my-drv.ko")
		for _, wrong := range []string{"", "override my_drv * weak-updates/dkms\n",
			"override my-drv * weak-updates\n"} {
			s.write("/etc/depmod.d/local.conf", wrong)
			s.updateAll()
			s.says(s.status(), "6.5", "my_drv", weak.Shadowed, "kernel/my-drv.ko")
			s.resolves("6.5", "my_drv", "kernel/my-drv.ko")
		}
		s.write("/etc/depmod.d/local.conf", strings.Split(s.status().Kernels[0].Modules[0].Advice, "'")[1]+"\n")
		s.says(s.status(), "6.5", "my_drv", weak.NeedsUpdate, "modprobe finds kernel/my-drv.ko")
		s.updateAll()
		s.says(s.status(), "6.5", "my_drv", weak.Linked, "")
		s.gets("6.5", "my_drv", s.read("6.1/updates/dkms/my-drv.ko"))

		// A real build wins even so.
		s.module("6.5/misc/my-drv.ko")
		s.write("/etc/depmod.d/local.conf", s.read("/etc/depmod.d/local.conf")+"override my-drv 6.5 misc\n")
		s.says(s.updateAll(), "6.5", "my_drv", weak.Built, "")
		s.carries("6.5")
	}, "6.5")
}

func TestKernelsOwnDependantsAreSpared(t *testing.T) {
	for name, vendor := range map[string]string{"core": offers("api", 4), "Core": "", "other": offers("api", 4)} {
		for _, indexed := range []bool{false, true} {
			s, name := newSystem(t, "6.5"), strings.ToLower(name)
			s.write("/etc/depmod.d/dist.conf", "search weak-updates built-in\n")
			s.module("6.5/kernel/core.ko", offers("api", 3))
			s.module("6.5/kernel/user.ko", uses("api", 3))
			s.extend("/boot/symvers-6.5", export("api", "3", "drivers/core"))
			if indexed {
				s.depmod("6.5")
			}
			s.module("6.1/extra/"+name+".ko", vendor)
			s.says(s.updateAll(), "6.5", name, weak.NeedsRebuild, "would break the kernel's user")
			s.carries("6.5")

			// Where the dependant is replaced too, or still fits, nothing breaks.
			s.module("6.1/extra/user.ko")
			s.says(s.updateAll(), "6.5", name, weak.Linked, "")
			s.remove("6.1/extra/user.ko")
			s.says(s.updateAll(), "6.5", name, weak.NeedsRebuild, "would break the kernel's user")
			s.module("6.1/extra/"+name+".ko", offers("api", 3))
			s.says(s.updateAll(), "6.5", name, weak.Linked, "")
		}
	}
}

func TestStatusKnowsWhatIsWanted(t *testing.T) {
	s := newSystem(t, "6.1", "6.5")
	s.write("/var/lib/dkms/vendor/1.0/source/dkms.conf",
		"PACKAGE_NAME=vendor\r\nBUILT_MODULE_NAME[0]=\"$PACKAGE_NAME-nic\"\r\n"+
			"BUILT_MODULE_NAME[1]=x\r\nDEST_MODULE_NAME[1]='y'\r\n")
	s.write("/proc/sys/kernel/osrelease", "6.1\n")
	s.write("/proc/modules", "own 1 0 - Live 0x0\nby_hand 1 0 - Live 0x0 (OE)\n"+
		"inner 1 0 - Live 0x0 (POE)\nelsewhere 1 0 - Live 0x0 (O)\n")
	s.write("6.1/extra/renamed.ko", s.compile(header("inner", "6.1")))
	s.module("6.1/misc/elsewhere.ko")
	s.module("6.1/extra/inside.ko")
	s.write("6.5/modules.builtin", "kernel/drivers/inside.ko\n")
	s.write("6.7/build/Module.symvers", s.read("/boot/symvers-6.1"))
	s.updateAll()
	status := s.status()
	s.says(status, "6.5", "vendor_nic", weak.Missing, "vendor/1.0")
	s.says(status, "6.5", "y", weak.Missing, "vendor/1.0")
	s.says(status, "6.1", "by_hand", weak.Missing, "loaded now")
	s.says(status, "6.1", "elsewhere", weak.Built, "")
	s.says(status, "6.5", "elsewhere", weak.Missing, "loaded now")
	s.says(status, "6.5", "inside", weak.Shadowed, "built in")
	if len(status.Kernels) != 2 || len(status.Kernels[1].Modules) != 6 {
		t.Errorf("%d kernels, the last with %+v", len(status.Kernels), status.Kernels[1].Modules)
	}
	for _, p := range status.Kernels[1].Modules {
		if p.State.Ready() != (p.Advice == "") {
			t.Errorf("%+v", p)
		}
	}
	s.write("6.5/modules.dep.bin", s.read("6.5/modules.dep.bin")[:20])
	s.says(s.status(), "6.5", "renamed", weak.NeedsUpdate, "no such module")
}

func TestStatusLooksIntoTheInitramfs(t *testing.T) {
	s := newSystem(t, "6.4", "6.5")
	s.module("6.1/extra/sound.ko")
	s.updateAll()
	options := s.withDracut()
	s.module("6.1/extra/disk.ko")
	s.updateAll()
	s.says(s.status(), "6.5", "disk", weak.Linked, "")

	s.write("/etc/dracut.conf.d/local.conf", "add_drivers+=\" video \"\nforce_drivers+=\" disk \"\n")
	s.says(s.status(), "6.5", "disk", weak.NeedsInitramfs, "the configuration names it")
	s.remove("/etc/dracut.conf.d")
	testenv.Run(t, s.host("/dracut"), "-f", s.host("/boot/initramfs-6.4.img"), "6.4")
	s.says(s.status(), "6.5", "disk", weak.NeedsInitramfs, "initramfs-6.4.img has it")
	s.update(options)
	s.says(s.status(), "6.5", "disk", weak.Linked, "")

	s.module("6.1/extra/disk.ko", "int version = 2;")
	s.update(weak.Options{Initramfs: weak.InitramfsOptions{Skip: true}})
	s.says(s.status(), "6.5", "disk", weak.NeedsInitramfs, "another build")
	s.write("/boot/initramfs-6.4.img", "junk")
	narrowed := must.Get(weak.Status(s.root, weak.Options{Kernels: []string{"6.5"}}))
	if narrowed.Kernels[0].InitramfsErr == nil {
		t.Error("an image that cannot be read may show that sound is needed")
	}
}

func TestOnlyAWholeInitramfsIsPutInPlace(t *testing.T) {
	testenv.Need(t, "cpio")
	for script, want := range map[string]string{
		`: >$2`:                        "empty",
		`exit 0`:                       "cannot be read",
		`echo BZh9 >$2`:                "cannot be read",
		`echo . | cpio -o -H newc >$2`: "no init",
	} {
		s := newSystem(t, "6.5")
		s.write("/boot/initramfs-6.5.img", "\x89LZO")
		s.write("/tool", "#!/bin/sh\n"+script)
		s.module("6.1/extra/a.ko")
		options := weak.Options{Initramfs: weak.InitramfsOptions{Dracut: s.host("/tool")}}
		k := must.Get(weak.Update(s.root, options)).Kernels[0]
		if k.InitramfsErr == nil || !strings.Contains(k.InitramfsErr.Error(), want) ||
			s.read("/boot/initramfs-6.5.img") != "\x89LZO" {
			t.Errorf("%s: %v", script, k.InitramfsErr)
		}
	}
}

func TestInitramfsKeepsTheLastBuildOfADriver(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/disk.ko")
	s.updateAll()
	options := s.withDracut() // which leaves no sign that disk was carried
	good := s.read("/boot/initramfs-6.5.img")
	s.module("6.1/extra/disk.ko", onlyFor(1))
	s.module("6.1/extra/disk2.ko")
	options.Initramfs.Always = true
	err := must.Get(weak.Update(s.root, options)).Kernels[0].InitramfsErr
	if err == nil || !strings.Contains(err.Error(), "would lose disk") || s.read("/boot/initramfs-6.5.img") != good {
		t.Error(err)
	}
}
