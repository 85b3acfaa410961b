//go:build linux

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

func init() { suites["weak"] = benchWeak }

func benchWeak(b *bench) {
	releases := must.Get(testkernel.PairReleases("6.1", testkernel.Cloud))
	newer := must.Get(testkernel.Fetch(releases[0]))
	older := must.Get(testkernel.Fetch(releases[1]))
	modules := portableModules(older, newer)
	small := newWeakRoot(b, newer, modules, 20, 3)
	large := newWeakRoot(b, newer, modules, 200, 10)
	plans := medians(5, small.tenon("update", "--dry-run"), large.tenon("update", "--dry-run"))
	// That is 33 times the pairs of a module and a kernel.
	b.linear("200 modules, 10 kernels, --dry-run", plans[0], plans[1], 30)

	// In the other root, since a new index would give the idle hook work.
	depmod := wall(testkernel.Depmod, "-b", large.dir, large.releases[0])
	inTurn := timed(func() {
		for _, release := range small.releases {
			run(testkernel.Depmod, "-b", small.dir, release)
		}
	})
	times := medians(5, small.update(), small.tenon("update"), small.tenon("status"), inTurn)
	b.compare("20 modules, 3 kernels, with depmod", times[0], "3 depmod runs in turn", times[3], 0)
	idle := medians(21, small.hook("postinst.d/dkms-weak-updates", small.releases[0]), depmod)
	b.compare("20 modules, 3 kernels, an idle hook", idle[0], "one depmod run", idle[1], 10)
	b.note("20 modules, 3 kernels, nothing to do", times[1])
	b.note("20 modules, 3 kernels, status", times[2])
}

// portableModules returns those of one kernel's modules that fit another and export
// nothing, so that they can stand for a vendor's.
func portableModules(from, to *testkernel.Kernel) (modules []*kmod.Module) {
	root := must.Get(kmod.OpenRoot(to.Root))
	for _, v := range must.Get(root.CheckFiles(must.Get(root.Kernels()), []string{from.Modules()}, kmod.Options{Each: true, Quick: true}))[0] {
		if v.Loads {
			if m := must.Get(kmod.OpenModule(v.Module)); len(m.Exports) == 0 && len(m.Name) >= 4 {
				modules = append(modules, m)
			}
		}
	}
	if len(modules) == 0 {
		log.Panicf("no module of %s fits %s", from.Release, to.Release)
	}
	return modules
}

// A weakRoot has copies of one kernel, without headers, and modules that all of them lack.
type weakRoot struct {
	*bench
	dir      string
	releases []string
	modules  int
}

func newWeakRoot(b *bench, k *testkernel.Kernel, modules []*kmod.Module, count, kernels int) weakRoot {
	r := weakRoot{bench: b, dir: b.path(fmt.Sprint("weak-", count)), modules: count}
	for i := range kernels {
		release := fmt.Sprintf("%s.%d", k.Release, i)
		must.Do(k.Install(r.dir, false))
		for _, prefix := range []string{"/boot/vmlinuz-", "/boot/config-", "/boot/System.map-", "/lib/modules/"} {
			must.Do(os.Rename(r.dir+prefix+k.Release, r.dir+prefix+release))
		}
		run("cp", "-p", "--remove-destination", k.Image(), r.dir+"/boot/vmlinuz-"+release) // a file of its own
		r.releases = append(r.releases, release)
	}
	run("sh", "-c", `mkdir $0/before && cp $1/modules.* $0/before`, r.dir, k.Modules())
	extra := filepath.Join(r.dir, "lib/modules", modules[0].Release(), "extra")
	must.Do(os.MkdirAll(extra, 0o755))
	for i := range count {
		m := modules[i*len(modules)/count]
		name := fmt.Sprintf("v%03d", i) + m.Name[4:]
		must.Do(os.WriteFile(filepath.Join(extra, name+".ko"), bytes.Replace(m.ELF(), []byte("name="+m.Name+"\x00"), []byte("name="+name+"\x00"), 1), 0o644))
	}
	return r
}

func (r weakRoot) tenon(command string, args ...string) trial {
	return wall("env", append([]string{"XDG_CACHE_HOME=" + r.path("weak-cache"), r.goProgram("./cmd/tenon"), "kmod", command, "--root", r.dir}, args...)...)
}

// hook runs the script as a kernel's package does.
func (r weakRoot) hook(name, release string) trial {
	return wall("env", "XDG_CACHE_HOME="+r.path("weak-cache"), "TENON_ROOT="+r.dir,
		"PATH="+filepath.Dir(r.goProgram("./cmd/tenon")), inRepository("packaging/hooks/"+name), release)
}

// update starts from kernels that have no weak updates, and must link every module.
func (r weakRoot) update() trial {
	return func() time.Duration {
		for _, release := range r.releases {
			run("sh", "-ec", `cd $0/lib/modules/$1; rm -rf weak-updates .tenon modules.*; ln $0/before/* .; sync .`,
				r.dir, release)
		}
		took := r.tenon("update")()
		for _, release := range r.releases {
			index := "\n" + string(must.Get(os.ReadFile(filepath.Join(r.dir, "lib/modules", release, "modules.dep"))))
			if linked := strings.Count(index, "\nweak-updates/"); linked != r.modules {
				log.Panicf("%s has %d of %d modules", release, linked, r.modules)
			}
		}
		return took
	}
}
