//go:build linux

package main

import (
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

func init() { suites["kmod"] = benchKmod }

func benchKmod(b *bench) {
	for _, series := range []string{"6.1", "6.12"} {
		k := must.Get(testkernel.Fetch(must.Get(testkernel.Releases(series, testkernel.Full))[0]))
		s := kmodSuite{b, k, series, b.path("root-" + series), b.path("kmod-cache")}
		must.Do(k.Install(s.root, true))
		s.wholeTree()
		if series == "6.1" {
			s.oneModule()
			s.rewriting()
		}
	}
}

type kmodSuite struct {
	*bench
	kernel      *testkernel.Kernel
	series      string
	root, cache string // that root has headers, and the kernel's own has none
}

func (s kmodSuite) tenon(args ...string) trial {
	return wall("env", s.command(args...)...)
}

func (s kmodSuite) command(args ...string) []string {
	return append([]string{"XDG_CACHE_HOME=" + s.cache, s.goProgram("./cmd/tenon"), "kmod"}, args...)
}

func (s kmodSuite) wholeTree() {
	depmod := wall(testkernel.Depmod, "-n", "-e", "-E", must.Get(s.kernel.Symvers()), "-b", s.root, s.kernel.Release)
	tree := s.root + "/lib/modules/" + s.kernel.Release
	files := must.Get(kmod.OpenRoot(s.root)).FindModules(tree)
	rounds, target := 9, 4.0
	if s.series != "6.1" {
		rounds, target = 1, 0 // each takes seconds, nearly all in the decoder
	}
	name := s.series + ", " + strconv.Itoa(len(files)) + " modules"
	times := medians(rounds, s.tenon("check", "--root", s.root, "--quick", tree), depmod,
		s.tenon("check", "--root", s.root, tree))
	s.compare(name+", --quick", times[0], "depmod -n -e -E", times[1], target)
	s.note(name+", every check", times[2])

	peak, out := s.peakMemory("env", s.command("check", "--root", s.root, tree)...)
	if !strings.Contains(out, strconv.Itoa(len(files))+" of ") {
		log.Panic("not every module of the tree loads")
	}
	s.limit(name+", memory", peak, 300, "MB")
}

func (s kmodSuite) oneModule() {
	module := s.kernel.Modules() + "/kernel/drivers/media/usb/uvc/uvcvideo.ko"
	bare := s.tenon("check", "--root", s.kernel.Root, module)
	times := medians(15, s.tenon("check", "--root", s.root, module), bare,
		s.tenon("symbols", "--root", s.kernel.Root, "kallsyms_lookup_name"),
		s.tenon("diff", s.kernel.Modules(), must.Get(s.kernel.Symvers())))
	s.note("one module, with headers", times[0])
	s.note("one module, without headers", times[1])
	s.note("kmod symbols, without headers", times[2])
	s.note("kmod diff, a tree with its Module.symvers", times[3])

	cold := func() time.Duration {
		must.Do(os.RemoveAll(s.cache))
		return bare()
	}
	s.note("one module, cold cache", medians(3, cold)[0])
}

// rewriting times the commands that have no peer, on a small and a large module.
func (s kmodSuite) rewriting() {
	for _, path := range []string{"drivers/net/dummy.ko", "fs/xfs/xfs.ko"} {
		module, name := s.kernel.Modules()+"/kernel/"+path, filepath.Base(path)
		kernel := []string{"--root", s.kernel.Root, "--kernel", s.kernel.Release}
		times := medians(9,
			s.tenon(append([]string{"prepare", "--strategy", "relink", "-o", s.path(name), module}, kernel...)...),
			s.tenon(append([]string{"relink", "-o", s.path("relinked.ko"), s.path(name)}, kernel...)...),
			s.tenon(append([]string{"deps", "--requires", module}, kernel...)...))
		for i, command := range []string{"prepare", "relink", "deps"} {
			s.note("kmod "+command+": "+name, times[i])
		}
	}
}
