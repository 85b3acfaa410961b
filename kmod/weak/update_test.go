//go:build linux

package weak_test

import (
	"os"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod/weak"
)

func TestLinks(t *testing.T) {
	s := newSystem(t, "6.2", "6.9", "6.12")
	s.module("6.2/extra/vendor/net/my-nic.ko")
	s.module("6.9/updates/vendor/net/my-nic.ko")
	s.module("6.9/extra/picky.ko", onlyFor(9))
	s.module("6.2/extra/picky.ko", onlyFor(2))
	s.depmod("6.2")
	plan := s.updateAll()
	s.carries("6.2")
	s.carries("6.9")
	s.carries("6.12", "picky.ko -> 6.2/extra/picky.ko", "vendor/net/my-nic.ko -> 6.9/updates/vendor/net/my-nic.ko")
	s.resolves("6.12", "my_nic", "weak-updates/vendor/net/my-nic.ko")
	s.resolves("6.12", "own", "kernel/own.ko")
	s.says(plan, "6.2", "my_nic", weak.Built, "")
	s.says(plan, "6.12", "my_nic", weak.Linked, "")
	if plan.Kernels[0].Depmod || !plan.Kernels[2].Depmod {
		t.Error("depmod must run for the changed kernel alone")
	}

	s.module("6.12/extra/my_nic.ko")
	s.updateAll()
	s.carries("6.12", "picky.ko -> 6.2/extra/picky.ko")
	s.resolves("6.12", "my_nic", "extra/my_nic.ko")
	if _, err := os.Stat(s.host("6.12/weak-updates/vendor")); err == nil {
		t.Error("an empty folder was left")
	}
}

func TestKernelWithoutModversions(t *testing.T) {
	s := newSystem(t)
	for _, release := range []string{"6.1", "6.2"} {
		s.write("/boot/symvers-"+release, export("stable", "0", "vmlinux"))
		s.write(release+"/kernel/own.ko", s.compile(`MODULE("own", "`+release+` SMP ", "GPL"); INFO("intree=Y");`))
	}
	s.write("6.1/extra/a.ko", s.compile(`MODULE("a", "6.1 SMP ", "GPL"); REFER(stable);`))
	s.says(s.updateAll(), "6.2", "a", weak.NeedsRebuild, "vermagic")
	s.carries("6.2")
}

func TestRemovedKernelIsASourceOnly(t *testing.T) {
	s := newSystem(t, "6.2")
	s.module("6.1/extra/a.ko")
	s.module("6.2/extra/b.ko")
	s.module("6.3/kernel/own.ko")
	s.link("6.3/weak-updates/c.ko", "/lib/modules/6.1/extra/c.ko") // perhaps /boot is only not mounted
	if plan := s.updateAll(); len(plan.Kernels) != 1 {
		t.Errorf("%d kernels, want 1", len(plan.Kernels))
	}
	s.carries("6.1")
	s.carries("6.2", "a.ko -> 6.1/extra/a.ko")
	s.carries("6.3", "c.ko -> 6.1/extra/c.ko")
}

func TestUpgradeLeavesOneMemberUnchanged(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/v1/core.ko", offers("api", 3))
	s.module("6.1/extra/v1/user.ko", uses("api", 3))
	s.updateAll()
	s.write("6.2/extra/v2/core.ko", s.read("6.1/extra/v1/core.ko"))
	s.module("6.2/extra/v2/user.ko", uses("api", 3))
	s.updateAll()
	s.carries("6.5", "v2/core.ko -> 6.2/extra/v2/core.ko", "v2/user.ko -> 6.2/extra/v2/user.ko")
	s.remove("6.1")
	s.updateAll()
	s.carries("6.5", "v2/core.ko -> 6.2/extra/v2/core.ko", "v2/user.ko -> 6.2/extra/v2/user.ko")

	// In place, and such that the unchanged member no longer suits the other.
	s.module("6.2/extra/v2/core.ko", offers("api", 4))
	s.says(s.updateAll(), "6.5", "user", weak.NeedsRebuild, "api: wants 0x00000003")
	s.carries("6.5", "v2/core.ko -> 6.2/extra/v2/core.ko")
}

func TestSetsAreNotMixed(t *testing.T) {
	for _, broken := range []string{"core", "user"} {
		s := newSystem(t, "6.5")
		body := map[string]string{"core": offers("api", 3), "user": uses("api", 3)}
		for name := range body {
			s.module("6.1/extra/"+name+".ko", body[name])
			s.module("6.2/extra/"+name+".ko", body[name])
		}
		s.module("6.2/extra/"+broken+".ko", body[broken], onlyFor(2))
		s.updateAll()
		s.carries("6.5", "core.ko -> 6.1/extra/core.ko", "user.ko -> 6.1/extra/user.ko")
	}
}

func TestProviderFromAnotherRelease(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/core.ko", offers("api", 3))
	s.module("6.3/extra/core.ko", offers("api", 3), onlyFor(3))
	s.module("6.2/extra/user.ko", uses("api", 3))
	s.updateAll()
	s.carries("6.5", "core.ko -> 6.1/extra/core.ko", "user.ko -> 6.2/extra/user.ko")
}

func TestTargetDeleted(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/old/a.ko")
	s.module("6.2/extra/a.ko")
	s.updateAll()
	s.carries("6.5", "a.ko -> 6.2/extra/a.ko")
	s.remove("6.2")
	s.updateAll()
	s.carries("6.5", "old/a.ko -> 6.1/extra/old/a.ko")
	s.resolves("6.5", "a", "weak-updates/old/a.ko")
	s.remove("6.1")
	if plan := s.updateAll(); len(plan.Unreadable) > 0 {
		t.Error(plan.Unreadable)
	}
	s.carries("6.5")
	s.resolves("6.5", "a", "")
}

func TestIncompatibleMember(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/core.ko", offers("api", 3), onlyFor(1))
	s.module("6.1/extra/middle.ko", uses("api", 3), offers("more", 4))
	s.module("6.1/extra/top.ko", uses("more", 4))
	s.module("6.1/extra/unrelated.ko")
	s.module("6.1/extra/ping.ko", offers("ping", 1), uses("pong", 1))
	s.module("6.1/extra/pong.ko", offers("pong", 1), uses("ping", 1))
	plan := s.updateAll()
	s.carries("6.5", "unrelated.ko -> 6.1/extra/unrelated.ko")
	s.says(plan, "6.5", "core", weak.NeedsRebuild, "moving: wants 0x00000001, vmlinux has 0x00000005")
	s.says(plan, "6.5", "middle", weak.NeedsRebuild, "it needs core")
	s.says(plan, "6.5", "top", weak.NeedsRebuild, "it needs middle")
}

func TestProviderThatDepmodPicks(t *testing.T) {
	const core, forVendor, forKernel = "core.ko -> 6.1/extra/core.ko", "for-vendor.ko -> 6.1/extra/for-vendor.ko", "for-kernel.ko -> 6.2/extra/for-kernel.ko"
	for _, c := range []struct {
		config, picked string
		state          weak.State
		want           []string
	}{
		{redHatOrder, "kernel/core.ko", weak.Shadowed, []string{core, forKernel}},
		{redHatOrder + "override core * weak-updates\n", "weak-updates/core.ko", weak.Linked, []string{core, forVendor}},
		{"search updates extra weak-updates built-in\n", "weak-updates/core.ko", weak.Linked, []string{core, forVendor}},
		{"search updates\n", "kernel/core.ko", weak.Shadowed, []string{forKernel}}, // a tie
	} {
		s := newSystem(t, "6.5")
		s.write("/etc/depmod.d/dist.conf", c.config)
		s.module("6.5/kernel/core.ko", offers("api", 3))
		s.extend("/boot/symvers-6.5", export("api", "3", "drivers/core"))
		s.module("6.1/extra/core.ko", offers("api", 4))
		s.module("6.1/extra/for-vendor.ko", uses("api", 4))
		s.module("6.2/extra/for-kernel.ko", uses("api", 3))
		s.says(s.updateAll(), "6.5", "core", c.state, "")
		s.carries("6.5", c.want...)
		s.resolves("6.5", "core", c.picked)
	}
}

func TestPackedSymvers(t *testing.T) {
	testenv.Need(t, "zstd")
	s := newSystem(t, "6.5")
	s.write("6.5/symvers.zst", testenv.Run(t, "zstd", "-c", s.host("/boot/symvers-6.5")))
	s.remove("/boot/symvers-6.5")
	s.module("6.1/extra/a.ko", onlyFor(5))
	s.module("6.1/extra/b.ko", onlyFor(1))
	s.updateAll()
	s.carries("6.5", "a.ko -> 6.1/extra/a.ko")
}

func TestXZChecksum(t *testing.T) {
	testenv.Need(t, "xz")
	s := newSystem(t, "6.5")
	s.extend("/boot/config-6.5", "CONFIG_MODULE_DECOMPRESS=y\nCONFIG_MODULE_COMPRESS_XZ=y\n")
	for _, name := range []string{"crc32", "crc64"} {
		s.module("6.1/extra/" + name + ".ko")
		testenv.Run(t, "xz", "--check="+name, s.host("6.1/extra/"+name+".ko"))
	}
	s.says(s.updateAll(), "6.5", "crc64", weak.CannotTell, "--check=crc32")
	s.carries("6.5", "crc32.ko.xz -> 6.1/extra/crc32.ko.xz")
}

func TestStructModuleSize(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/a.ko", `char more[64] IN(".gnu.linkonce.this_module") = {0};`)
	s.says(s.updateAll(), "6.5", "a", weak.NeedsRebuild, "struct module has 960 bytes")
	s.carries("6.5")
}

func TestOtherFilesStay(t *testing.T) {
	s := newSystem(t, "6.5")
	for _, name := range []string{"a", "b", "dir/c", "outside/d"} {
		s.module("6.1/extra/" + name + ".ko")
	}
	s.module("6.5/weak-updates/a.ko", offers("api", 3))
	s.module("6.5/weak-updates/elsewhere/b.ko")
	s.module("6.1/extra/user.ko", uses("api", 3))
	s.write("6.5/weak-updates/dir", "a file")
	s.write("6.5/weak-updates/README", "notes")
	s.link("6.5/weak-updates/alias.ko", "/nowhere/other.ko")
	outside := t.TempDir()
	s.link("6.5/weak-updates/outside", outside)
	want := []string{"README", "a.ko", "alias.ko -> /nowhere/other.ko", "dir", "elsewhere/b.ko", "outside -> " + outside}
	plan := s.updateAll()
	s.carries("6.5", append(want, "user.ko -> 6.1/extra/user.ko")...)
	for _, name := range []string{"a", "b", "c", "d"} {
		s.says(plan, "6.5", name, weak.Shadowed, "in the way")
	}
	s.resolves("6.5", "b", "weak-updates/elsewhere/b.ko")
	must.Get(weak.RemoveKernel(s.root, "6.5", false))
	s.carries("6.5", want...)
	if len(must.Get(os.ReadDir(outside))) > 0 {
		t.Error("an update wrote through a link")
	}
}

func TestTroubleStaysLocal(t *testing.T) {
	s := newSystem(t, "6.2", "6.3", "6.4", "6.5", "6.6")
	s.module("6.1/extra/a.ko")
	s.write("6.1/extra/junk.ko", "junk")
	s.link("6.2/weak-updates/a.ko", "/lib/modules/6.1/extra/a.ko")
	s.write("/boot/symvers-6.2", "junk\n")
	s.link("6.3/weak-updates", "../6.1/extra")
	s.write("6.4/.tenon/weak-updates.json", `{"version": 3, "entries": []}`)
	s.write("6.6/.tenon/weak-updates.json", `{"vers`)
	plan := must.Get(weak.Update(s.root, weak.Options{}))
	for i, want := range []string{"symvers-6.2:1", "make it a folder", "has version 3"} {
		if err := plan.Kernels[i].Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if len(plan.Unreadable) != 1 || !strings.Contains(plan.Unreadable[0].Error(), "junk.ko") {
		t.Error(plan.Unreadable)
	}
	s.carries("6.4")
	for _, release := range []string{"6.2", "6.5", "6.6"} {
		s.carries(release, "a.ko -> 6.1/extra/a.ko")
	}
}

func TestLinksOfOtherToolsAreAdopted(t *testing.T) {
	s := newSystem(t, "6.5")
	must.Do(os.MkdirAll(s.host("/usr"), 0o755))
	must.Do(os.Rename(s.host("/lib"), s.host("/usr/lib")))
	s.link("/lib", "usr/lib")
	s.module("6.1/updates/a.ko")
	s.module("6.1/extra/b.ko")
	s.link("6.5/weak-updates/updates/a.ko", "/usr/lib/modules/6.1/updates/a.ko")
	s.link("6.5/weak-updates/b.ko", "../../6.1/extra/b.ko")
	s.link("6.1/extra/circle.ko", "/lib/modules/6.5/weak-updates/circle.ko")
	for _, change := range s.updateAll().Kernels[0].Changes {
		if change.Action != weak.Refresh {
			t.Errorf("%+v", change)
		}
	}
	s.resolves("6.5", "a", "weak-updates/updates/a.ko")
	s.resolves("6.5", "b", "weak-updates/b.ko")
}

func TestAddedAndRemoved(t *testing.T) {
	s := newSystem(t, "6.1", "6.5")
	s.module("6.1/extra/core.ko", offers("api", 3))
	s.module("6.1/extra/user.ko", uses("api", 3))
	s.module("6.1/extra/unnamed.ko")
	s.write("/opt/vendor/far.ko", s.compile(header("far", "6.1")))
	s.update(weak.Options{Added: []string{"/lib/modules/6.1/extra/user.ko", "/opt/vendor/far.ko"}})
	const far = "opt/vendor/far.ko -> /opt/vendor/far.ko"
	s.carries("6.5", "core.ko -> 6.1/extra/core.ko", far, "user.ko -> 6.1/extra/user.ko")
	s.resolves("6.1", "user", "extra/user.ko")
	s.update(weak.Options{Removed: []string{"/lib/modules/6.1/extra/core.ko"}})
	s.carries("6.5", far)

	// A kernel's own provider is about to go.
	s.module("6.5/extra/core.ko", offers("api", 3))
	s.remove("6.1/extra/core.ko")
	s.remove("6.1/extra/unnamed.ko")
	s.updateAll()
	s.carries("6.5", far, "user.ko -> 6.1/extra/user.ko")
	s.update(weak.Options{Removed: []string{"/lib/modules/6.5/extra/core.ko"}})
	s.carries("6.5", far)
}

func TestStatus(t *testing.T) {
	s := newSystem(t, "6.1", "6.5")
	s.module("6.1/extra/a.ko")
	s.module("6.1/extra/stale.ko", onlyFor(9))
	s.module("6.1/misc/own.ko")
	s.module("6.1/extra/twice.ko")
	s.module("6.1/updates/twice.ko")
	s.module("6.5/extra/own.ko")
	s.write("/etc/depmod.d/dist.conf", "search updates built-in extra weak-updates\n")
	s.says(must.Get(weak.Status(s.root, weak.Options{})), "6.5", "a", weak.NeedsUpdate, "link")
	s.updateAll()
	status := must.Get(weak.Status(s.root, weak.Options{}))
	s.says(status, "6.5", "a", weak.Linked, "")
	s.says(status, "6.1", "twice", weak.Built, "")
	s.says(status, "6.1", "stale", weak.NeedsRebuild, "moving")
	s.says(status, "6.5", "own", weak.Shadowed, "depmod picks kernel/own.ko")
	s.carries("6.5", "a.ko -> 6.1/extra/a.ko", "twice.ko -> 6.1/updates/twice.ko")
}
