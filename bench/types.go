//go:build linux

package main

import (
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

func init() { suites["types"] = benchTypes }

func benchTypes(b *bench) {
	s := kmodSuite{bench: b, cache: b.path("types-cache")}
	s.layouts()
	s.causes()
}

// install returns a root with some kernels.
func (s kmodSuite) install(name string, releases ...string) string {
	for _, release := range releases {
		must.Do(must.Get(testkernel.Fetch(release)).Install(s.path(name), false))
	}
	return s.path(name)
}

// layouts times one check twice. Without the build kernel, layouts are left unchecked.
func (s kmodSuite) layouts() {
	pair := must.Get(testkernel.PairReleases("6.1", testkernel.Cloud))
	both, alone := s.install("both", pair...), s.install("alone", pair[0])
	for _, path := range []string{"lib/crc7.ko", "lib/zstd/zstd_compress.ko", "drivers/md/dm-bufio.ko"} {
		module := must.Get(testkernel.Fetch(pair[1])).Modules() + "/kernel/" + path
		check := func(root string) trial {
			return wall("sh", s.anyVerdict("check", "--root", root, "-k", pair[0], module)...)
		}
		cold := func() time.Duration {
			must.Do(os.RemoveAll(s.cache))
			return check(both)()
		}
		s.note(path+", cold cache", medians(1, cold)[0])
		times := medians(25, check(both), check(alone))
		s.compare(path+", with layouts", times[0], "without", times[1], 0.5)
	}
}

// anyVerdict returns the arguments with which a shell runs tenon, and takes exit status 1 for success.
func (s kmodSuite) anyVerdict(args ...string) []string {
	return slices.Concat([]string{"-c", `env "$@" || test $? = 1`, "sh"}, s.command(args...))
}

// causes gives pahole the kernels' BTF ready unpacked, as tenon's cache has it.
func (s kmodSuite) causes() {
	newest := must.Get(testkernel.Releases("6.1", testkernel.Full))[:2]
	root := s.install("newest", newest...)
	var files []string
	for _, release := range newest {
		k := must.Get(must.Get(kmod.OpenRoot(root)).Kernel(release))
		files = append(files, s.write(release+".btf", must.Get(k.BTF())))
	}
	why := s.anyVerdict("diff", "--why", "--root", root, newest[1], newest[0])
	pahole := wall("sh", "-ec", `pahole -F btf "$0"; pahole -F btf "$1"`, files[0], files[1])
	forget := func() { must.Do(os.RemoveAll(s.cache + "/tenon/layouts")) }
	first := func() time.Duration {
		forget()
		return wall("sh", why...)()
	}
	plain := s.anyVerdict("diff", "--root", root, newest[1], newest[0])
	times := medians(5, first, wall("sh", why...), pahole, wall("sh", plain...))
	s.compare("kmod diff --why", times[0], "pahole", times[2], 2)
	s.compare("kmod diff --why, again", times[1], "pahole", times[2], 2)
	s.compare("kmod diff, again", times[3], "pahole", times[2], 2)
	forget()
	peak, out := s.peakMemory("sh", why...)
	if !strings.Contains(out, " reason") {
		log.Panic("kmod diff --why gave no reason")
	}
	s.limit("kmod diff --why, memory", peak, 500, "MB")
}
