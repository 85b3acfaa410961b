//go:build linux

package weak_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/weak"
)

// TestMain can be an update that is stopped at a write: by SIGKILL, or by a disk that
// is full from then on.
func TestMain(m *testing.M) {
	root, ok := os.LookupEnv("INTERRUPTED_ROOT")
	if !ok {
		m.Run()
		return
	}
	var left atomic.Int64
	left.Store(must.Get(strconv.ParseInt(os.Args[2], 10, 64)))
	weak.InterceptWrites(func(change func() error) error {
		if left.Add(-1) >= 0 {
			return change()
		}
		if os.Args[1] == "kill" {
			must.Do(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
		return syscall.ENOSPC
	})
	must.Get(weak.Update(must.Get(kmod.OpenRoot(root)), weak.Options{Initramfs: weak.InitramfsOptions{Dracut: root + "/dracut"}}))
	if left.Load() >= 0 {
		fmt.Print("finished")
	}
}

// clone is made of hard links, so a write into a file would show in the original too.
func (s system) clone(t *testing.T) system {
	twin := system{t, must.Get(kmod.OpenRoot(t.TempDir()))}
	testenv.Run(t, "cp", "-alT", s.root.Dir(), twin.root.Dir())
	twin.remove("/run")
	twin.remove("/calls")
	return twin
}

// loads returns the content of the file that modprobe would load for each name.
func (s system) loads(release string, names []string) (contents []string) {
	for _, name := range names {
		content := ""
		if file := s.resolve(release, name); file != "" {
			content = string(testenv.Read(s, must.Get(s.root.Resolve("/lib/modules/"+release+"/"+file))))
		}
		contents = append(contents, content)
	}
	return contents
}

func TestInterruptedAtEachWrite(t *testing.T) {
	start := newSystem(t, "6.5")
	names := []string{"disk", "moved", "shadowing", "added", "kept"}
	start.module("6.1/extra/disk.ko")
	start.module("6.1/extra/one/moved.ko")
	start.module("6.1/extra/shadowing.ko")
	start.module("6.1/extra/kept.ko")
	start.updateAll()
	start.withDracut()
	start.module("6.2/extra/disk.ko")
	start.module("6.2/extra/two/moved.ko")
	start.module("6.5/extra/shadowing.ko")
	start.module("6.2/extra/added.ko")

	for _, how := range []string{"kill", "fill"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			interruptEach(t, start, "6.5", names, how, func(s system) {
				if s.read("/boot/initramfs-6.5.img") == start.read("/boot/initramfs-6.5.img") {
					t.Error("the initramfs is the old one")
				}
				s.remove("/calls")
				s.remove("/boot/initramfs-6.5.img") // it holds times
			})
		})
	}
}

// interruptEach stops an update of a copy of the root at each write in turn. The named
// modules must then be old or new, and the next update must end as an undisturbed one does.
func interruptEach(t *testing.T, start system, release string, names []string, how string, after func(system)) {
	finish := func(s system) []string {
		plan := must.Get(weak.Update(s.root, weak.Options{Initramfs: weak.InitramfsOptions{Dracut: s.host("/dracut")}}))
		if k := plan.Kernels[0]; k.Err != nil || k.InitramfsErr != nil {
			t.Fatal(k.Err, k.InitramfsErr)
		}
		after(s)
		// The order of these follows that of the folders' entries on the disk.
		s.write(release+"/modules.dep", strings.Join(slices.Sorted(strings.Lines(s.read(release+"/modules.dep"))), ""))
		s.remove(release + "/modules.dep.bin")
		return s.snapshot(false)
	}
	end := start.clone(t)
	must.Get(weak.Update(end.root, weak.Options{Initramfs: weak.InitramfsOptions{Skip: true}}))
	old := start.loads(release, names)
	renewed := end.loads(release, names)
	want := finish(end)
	for writes, finished := 0, false; !finished; writes++ {
		s := start.clone(t)
		update := exec.Command(os.Args[0], how, strconv.Itoa(writes))
		update.Env = append(os.Environ(), "INTERRUPTED_ROOT="+s.root.Dir())
		outcome := must.Get(testenv.Observe(update))
		finished = outcome.Stdout == "finished"
		if killed := outcome.Status == "signal: killed"; killed != (how == "kill" && !finished) || outcome.Stderr != "" || finished && writes < 20 {
			t.Fatalf("after %d writes: %+v", writes, outcome)
		}
		for i, content := range s.loads(release, names) {
			if content != old[i] && content != renewed[i] {
				t.Errorf("after %d writes, %s is neither old nor new", writes, names[i])
			}
		}
		if image, err := os.ReadFile(s.host("/boot/initramfs-" + release + ".img")); err == nil {
			if _, err := weak.ReadImage(image); err != nil {
				t.Errorf("after %d writes, the initramfs is damaged: %v", writes, err)
			}
		}
		s.same(fmt.Sprintf("a run after %d writes", writes), want, finish(s))
	}
}

// On a full disk, depmod itself puts a truncated index in place of the good one.
func TestFailingDepmodChangesNothing(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/a.ko")
	s.updateAll()
	s.module("6.2/extra/other/a.ko")
	s.write("/depmod", "#!/bin/sh\n"+testkernel.Depmod+` "$@"; : >$3/lib/modules/6.5/modules.dep.bin; echo truncated; exit 1`)
	before := s.snapshot(false)
	if err := must.Get(weak.Update(s.root, weak.Options{Depmod: s.host("/depmod")})).Err(); err == nil || !strings.Contains(err.Error(), "truncated") {
		t.Errorf("got %v", err)
	}
	s.same("the root", before, s.snapshot(false))
}

func TestUpdatesAreSerialised(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/a.ko")
	s.write("/depmod", "#!/bin/sh\necho ran >>"+s.host("/calls")+"; sleep 0.2; exec "+testkernel.Depmod+` "$@"`)
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() { must.Do(must.Get(weak.Update(s.root, weak.Options{Depmod: s.host("/depmod")})).Err()) })
	}
	runs.Wait()
	if s.read("/calls") != "ran\n" {
		t.Errorf("depmod's log is %q", s.read("/calls"))
	}
	s.resolves("6.5", "a", "weak-updates/a.ko")
}

// Each depmod waits here until the other has started.
func TestDepmodRunsSideBySide(t *testing.T) {
	s := newSystem(t, "6.4", "6.5")
	s.module("6.1/extra/a.ko")
	s.write("/depmod", "#!/bin/sh\ncd "+s.root.Dir()+`; echo >>calls; exec timeout 20 sh -c 'until [ $(wc -l <calls) = 2 ]; do sleep 0.01; done'`)
	if err := must.Get(weak.Update(s.root, weak.Options{Depmod: s.host("/depmod")})).Err(); err != nil {
		t.Error(err)
	}
}

func TestContextEndsTheWaitAndDepmod(t *testing.T) {
	s := newSystem(t, "6.5")
	s.module("6.1/extra/a.ko")
	must.Do(syscall.Mkfifo(s.host("/started"), 0o600))
	s.write("/depmod", "#!/bin/sh\necho >"+s.host("/started")+"; exec sleep 600")
	first, cancelFirst := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		err := must.Get(weak.UpdateContext(first, s.root, weak.Options{Depmod: s.host("/depmod")})).Err()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("the update that runs depmod: %v", err)
		}
	})
	s.read("/started")
	s.remove("/started") // a snapshot would wait on it
	second, cancelSecond := context.WithCancel(t.Context())
	cancelSecond()
	if _, err := weak.UpdateContext(second, s.root, weak.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("the update that waits: %v", err)
	}
	cancelFirst()
	running.Wait()
	s.updateAll()
	s.resolves("6.5", "a", "weak-updates/a.ko")
}
