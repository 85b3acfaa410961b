//go:build linux && amd64

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

// Some pages tell of these builds of Debian's 6.1. Types move from the first to the second, and CRCs
// change from the second to the third.
var sampleBuilds = []int{59, 60, 61}

// samples make the real files that pages speak of, and do not make themselves.
var samples = map[string]func(r *docReader, path string){
	"linux-image-6.1.deb":  func(r *docReader, path string) { r.copy(must.Get(r.series("6.1").Deb()), path) },
	"linux-image-6.12.deb": func(r *docReader, path string) { r.copy(must.Get(r.series("6.12").Deb()), path) },
	"vmlinuz-6.1":          func(r *docReader, path string) { r.copy(r.series("6.1").Image(), path) },
	"dm-writeboost.ko":     func(r *docReader, path string) { r.copy(r.driver(r.series("6.1")), path) },
	"writeboost-61.deb":    func(r *docReader, path string) { r.packDriver(r.build(61), path) },
	"dist":                 func(r *docReader, path string) { r.packDriver(r.build(59), path+"/writeboost-59.deb") },
	"linux-headers-59": func(r *docReader, path string) {
		must.Do(os.Symlink(must.Get(r.build(59).Headers()), path))
	},
	"kernels": func(r *docReader, path string) {
		for _, build := range sampleBuilds {
			for _, kind := range []string{"linux-image-", "linux-headers-"} {
				deb := must.Get(testkernel.Deb(kind + r.build(build).Release))
				r.copy(deb, filepath.Join(path, filepath.Base(deb)))
			}
		}
	},
	"system": func(r *docReader, path string) {
		for _, build := range sampleBuilds {
			must.Do(r.build(build).Install(path, false))
		}
		r.installDriver(r.build(59), path)
		testenv.Run(r.T, testkernel.Depmod, "-b", path, r.build(59).Release)
	},
}

// addSamples makes those that a command names, unless they are there.
func (r *docReader) addSamples(command string) {
	words := regexp.MustCompile(`[\s;]+`).Split(command, -1)
	for name, create := range samples {
		path := filepath.Join(r.dir, name)
		if _, err := os.Stat(path); err != nil && slices.Contains(words, name) {
			create(r, path)
		}
	}
}

func (r *docReader) copy(from, to string) {
	must.Do(os.MkdirAll(filepath.Dir(to), 0o755))
	must.Do(os.WriteFile(to, testenv.Read(r.T, from), 0o644))
}

func (r *docReader) series(name string) *testkernel.Kernel { return testkernel.Get(r.T, name) }

func (r *docReader) build(number int) *testkernel.Kernel {
	r.series("6.1") // skips where there are no real kernels
	release := fmt.Sprintf("6.1.0-%d-%s", number, testkernel.Cloud)
	if !slices.Contains(must.Get(testkernel.Releases("6.1", testkernel.Cloud)), release) {
		r.Skip("the archive no longer has", release)
	}
	return must.Get(testkernel.Fetch(release))
}

var driverBuilds sync.Mutex

// driver returns dm-writeboost for a kernel. It is built once for all pages.
func (r *docReader) driver(k *testkernel.Kernel) string {
	driverBuilds.Lock()
	defer driverBuilds.Unlock()
	dir := filepath.Join(r.shared, k.Release)
	if _, err := os.Stat(dir); err != nil {
		sources := must.Get(filepath.Glob(must.Get(testkernel.Package("dm-writeboost-dkms")) + "/usr/src/*"))[0]
		must.Do(os.CopyFS(dir, os.DirFS(sources)))
		must.Do(k.Make(dir, "KCFLAGS=-g0"))
	}
	return dir + "/dm-writeboost.ko"
}

func (r *docReader) installDriver(k *testkernel.Kernel, root string) {
	r.copy(r.driver(k), filepath.Join(root, "lib/modules", k.Release, "extra/dm-writeboost.ko"))
}

func (r *docReader) packDriver(k *testkernel.Kernel, deb string) {
	const control = "Package: writeboost\nVersion: 1\nArchitecture: amd64\nMaintainer: none\nDescription: none\n"
	tree := r.TempDir()
	r.installDriver(k, tree)
	must.Do(os.Mkdir(tree+"/DEBIAN", 0o755))
	must.Do(os.WriteFile(tree+"/DEBIAN/control", []byte(control), 0o644))
	must.Do(os.MkdirAll(filepath.Dir(deb), 0o755))
	testenv.Run(r.T, "dpkg-deb", "--root-owner-group", "--build", tree, deb)
}
