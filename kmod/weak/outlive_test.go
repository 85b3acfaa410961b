//go:build linux

package weak_test

import (
	"os"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod/weak"
)

func (s system) hook(event weak.Event, release string) {
	s.Helper()
	plan := must.Get(weak.Hook(s.Context(), s.root, event, release, weak.Options{})).Plan
	if plan != nil && plan.Err() != nil {
		s.Fatal(plan.Err())
	}
}

func (s system) removeKernel(release string) {
	s.remove(release)
	s.remove("/boot/symvers-" + release)
}

// gets checks the content of the file that modprobe loads.
func (s system) gets(release, name, content string) {
	s.Helper()
	if got := s.loads(release, []string{name})[0]; got != content {
		s.Errorf("%s has %d bytes for %s, want the %d given", release, len(got), name, len(content))
	}
}

// eachKind runs a test where modules are linked, and where they are copied.
func eachKind(t *testing.T, test func(s system), releases ...string) {
	for _, marker := range []string{"/var/lib/rpm/db", "/var/lib/dpkg/status"} {
		t.Run(marker, func(t *testing.T) {
			s := newSystem(t, releases...)
			s.write(marker, "")
			test(s)
		})
	}
}

func TestModuleOutlivesItsKernel(t *testing.T) {
	eachKind(t, func(s system) {
		s.module("6.1/extra/a.ko")
		a := s.read("6.1/extra/a.ko")
		s.update(weak.Options{Kernels: []string{"6.2"}})
		s.removeKernel("6.1")
		s.updateAll()
		s.gets("6.2", "a", a)
		s.gets("6.3", "a", a)
		s.removeKernel("6.2")
		s.updateAll()
		s.gets("6.3", "a", a)

		// It is not forgotten while it does not fit.
		symvers := s.read("/boot/symvers-6.3")
		s.write("/boot/symvers-6.3", export("module_layout", "8", "vmlinux"))
		s.updateAll()
		s.gets("6.3", "a", "")
		s.says(s.status(), "6.3", "a", weak.NeedsRebuild, "module_layout")
		s.write("/boot/symvers-6.3", symvers)
		s.updateAll()
		s.gets("6.3", "a", a)

		s.update(weak.Options{Removed: []string{"/lib/modules/6.3/" + s.resolve("6.3", "a")}})
		s.updateAll()
		s.carries("6.3")
		if _, err := os.Stat(s.host("6.3/.tenon")); err == nil {
			s.Error("something is still kept")
		}
	}, "6.1", "6.2", "6.3")
}

func TestModuleRemovedOnPurposeGoesEverywhere(t *testing.T) {
	eachKind(t, func(s system) {
		s.module("6.1/extra/a.ko", onlyFor(1))
		s.module("6.2/extra/a.ko", onlyFor(2))
		s.module("6.2/extra/b.ko")
		s.updateAll()
		s.remove("6.2/extra/b.ko")
		s.says(s.status(), "6.11", "b", weak.NeedsUpdate, "remove")
		s.removeKernel("6.1")
		s.updateAll()
		s.gets("6.11", "b", "")
		s.says(s.status(), "6.11", "a", weak.Linked, "")
		s.remove("6.2/extra/a.ko") // the driver's last package
		s.updateAll()
		s.carries("6.11")
	}, "6.1", "6.2", "6.11")
}

// Packages of modules depend on their kernels, and so are removed before any of them.
func TestTwoKernelsLeaveTogether(t *testing.T) {
	eachKind(t, func(s system) {
		s.module("6.2/extra/a.ko")
		a := s.read("6.2/extra/a.ko")
		s.hook(weak.Settled, "")
		s.remove("6.2/extra")
		for _, release := range []string{"6.1", "6.2"} {
			s.hook(weak.Removing, release)
			s.removeKernel(release)
			s.hook(weak.Removed, release)
		}
		s.hook(weak.Settled, "")
		s.gets("6.3", "a", a)
	}, "6.1", "6.2", "6.3")
}

func TestSourceOnAnUnmountedDisk(t *testing.T) {
	eachKind(t, func(s system) {
		old := s.compile(header("far", "6.1"))
		renewed := s.compile(header("far", "6.1") + "int version = 2;")
		s.write("/opt/far.ko", old)
		s.update(weak.Options{Added: []string{"/opt/far.ko"}})
		s.remove("/opt")
		s.says(s.updateAll(), "6.5", "far", weak.Linked, "/opt/far.ko is missing")
		s.gets("6.5", "far", old)
		s.remove("6.5/weak-updates")
		s.updateAll()
		s.says(s.status(), "6.5", "far", weak.Missing, "/opt/far.ko is missing")
		s.write("/opt/far.ko", renewed)
		s.updateAll()
		s.gets("6.5", "far", renewed)
	}, "6.5")
}

func TestDamagedSourceTakesNothingAway(t *testing.T) {
	eachKind(t, func(s system) {
		s.module("6.1/extra/a.ko")
		a := s.read("6.1/extra/a.ko")
		s.updateAll()
		s.write("6.1/extra/a.ko", a[:100])
		if len(s.updateAll().Unreadable) != 1 {
			s.Error("the damage is not reported")
		}
		s.gets("6.5", "a", a)
	}, "6.1", "6.5")
}

func TestRootOfTheFirstReleaseIsTakenOver(t *testing.T) {
	old := testenv.FirstRelease(t)
	eachKind(t, func(s system) {
		names := []string{"a", "core", "user", "far", "away", "own"}
		s.write("/etc/depmod.d/dist.conf", "search updates weak-updates\n")
		s.module("6.1/updates/dkms/a.ko")
		s.module("6.1/updates/dkms/own.ko", "int vendor;")
		s.module("6.1/extra/core.ko", offers("api", 3))
		s.module("6.1/extra/user.ko", uses("api", 3))
		s.write("/opt/far.ko", s.compile(header("far", "6.1")))
		s.write("/mnt/away.ko", s.compile(header("away", "6.1")))
		testenv.Run(s, "sh", "-ec", `printf '/opt/far.ko\n/mnt/away.ko\n' | $0 weak-modules --basedir $1 --add-modules
			$0 kmod update --root $1`, old, s.root.Dir())
		before := s.loads("6.5", names)
		check := func() {
			for i, name := range names {
				if before[i] == "" {
					s.Errorf("the first release did not carry %s", name)
				}
				s.gets("6.5", name, before[i])
			}
		}
		// Now it is a tie, which the carried module has won.
		s.write("/etc/depmod.d/dist.conf", "search updates\n")
		must.Do(os.Rename(s.host("/mnt"), s.host("/unmounted")))
		s.says(s.updateAll(), "6.5", "away", weak.Missing, "/mnt/away.ko")
		must.Do(os.Rename(s.host("/unmounted"), s.host("/mnt")))
		s.updateAll()
		check()
		s.removeKernel("6.1")
		s.updateAll()
		check()
	}, "6.1", "6.5")
}

func TestKilledWhileASourceIsGone(t *testing.T) {
	eachKind(t, func(s system) {
		s.module("6.1/extra/a.ko")
		s.module("6.1/extra/b.ko")
		s.updateAll()
		s.removeKernel("6.1")
		s.module("6.2/extra/b.ko")
		interruptEach(s.T, s, "6.5", nil, "kill", func(end system) {
			end.gets("6.5", "b", s.read("6.2/extra/b.ko"))
			end.gets("6.5", "a", s.compile(header("a", "6.1")))
		})
	}, "6.1", "6.5")
}
