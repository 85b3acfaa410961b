//go:build linux

package main

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mikelolasagasti/xz"

	"tenon/internal/parallel"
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
		depmod := wall(testkernel.Depmod, "-n", "-e", "-E", must.Get(k.Symvers()), "-b", s.root, k.Release)
		s.wholeTree(depmod)
		if series == "6.1" {
			s.oneModule(depmod)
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

func (s kmodSuite) wholeTree(depmod trial) {
	tree := s.root + "/lib/modules/" + s.kernel.Release
	files := must.Get(kmod.OpenRoot(s.root)).FindModules(tree)
	rounds, target := 9, 4.0
	if s.series != "6.1" {
		rounds, target = 3, 1.5
	}
	name := s.series + ", " + strconv.Itoa(len(files)) + " modules"
	times := medians(rounds, s.tenon("check", "--root", s.root, "--quick", tree), depmod,
		s.tenon("check", "--root", s.root, tree), s.floor(files))
	s.compare(name+", --quick", times[0], "depmod -n -e -E", times[1], target)
	s.compare(name+", every check", times[2], "unpack, hash and verify", times[3], 1/1.3)

	peak, out := s.peakMemory("env", s.command("check", "--root", s.root, tree)...)
	if !strings.Contains(out, strconv.Itoa(len(files))+" of ") {
		log.Panic("not every module of the tree loads")
	}
	s.limit(name+", memory", peak, 300, "MB")
}

// floor does on all cores what no full check can avoid, with the standard library:
// it unpacks and hashes each module, and verifies a signature of Debian's kind.
func (s kmodSuite) floor(files []kmod.ModuleFile) trial {
	digest := make([]byte, sha256.Size)
	var verify func() bool
	if s.series == "6.1" {
		key := must.Get(rsa.GenerateKey(rand.Reader, 4096))
		signature := must.Get(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest))
		verify = func() bool { return rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest, signature) == nil }
	} else {
		key := must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
		signature := must.Get(ecdsa.SignASN1(rand.Reader, key, digest))
		verify = func() bool { return ecdsa.VerifyASN1(&key.PublicKey, digest, signature) }
	}
	type worker struct {
		unpacker *xz.Reader
		buffer   [256 << 10]byte
	}
	return timed(func() {
		parallel.ForWith(len(files), func(w *worker, i int) {
			file := must.Get(os.Open(files[i].Host))
			content := io.Reader(file)
			if strings.HasSuffix(file.Name(), ".xz") {
				if w.unpacker == nil {
					w.unpacker = must.Get(xz.NewReader(nil, 0))
				}
				must.Do(w.unpacker.Reset(file))
				content = w.unpacker
			}
			must.Get(io.CopyBuffer(sha256.New(), struct{ io.Reader }{content}, w.buffer[:]))
			if must.Do(file.Close()); !verify() {
				log.Panic("the signature does not verify")
			}
		})
	})
}

func (s kmodSuite) oneModule(depmod trial) {
	module := s.kernel.Modules() + "/kernel/drivers/media/usb/uvc/uvcvideo.ko"
	bare := s.tenon("check", "--root", s.kernel.Root, module)
	times := medians(15, s.tenon("check", "--root", s.root, module), bare, depmod,
		s.tenon("symbols", "--root", s.kernel.Root, "kallsyms_lookup_name"),
		s.tenon("diff", s.kernel.Modules(), must.Get(s.kernel.Symvers())))
	s.compare("one module, with headers", times[0], "depmod -n -e -E", times[2], 10)
	s.compare("one module, without headers", times[1], "depmod -n -e -E", times[2], 10)
	s.note("kmod symbols, without headers", times[3])
	s.note("kmod diff, a tree with its Module.symvers", times[4])

	cold := func() time.Duration {
		must.Do(os.RemoveAll(s.cache))
		return bare()
	}
	unpack := timed(func() { must.Get(must.Get(must.Get(kmod.OpenRoot(s.kernel.Root)).Kernel(s.kernel.Release)).ELF()) })
	times = medians(3, cold, unpack)
	s.compare("one module, cold cache", times[0], "unpacking the image", times[1], 1/1.3)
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
