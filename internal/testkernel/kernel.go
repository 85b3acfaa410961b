package testkernel

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"tenon/internal/testenv"
)

// Flavours. Tests use the small ones. That of PPC64 is only for reading.
const (
	Cloud = "cloud-amd64"
	Full  = "amd64"
	ARM64 = "cloud-arm64"
	PPC64 = "powerpc64le"
)

// Depmod is where Debian keeps depmod, which is not on an ordinary user's PATH.
const Depmod = "/sbin/depmod"

// Kernel is an unpacked kernel package.
type Kernel struct {
	Release string
	// Root holds boot and lib/modules, with depmod's indexes and without headers.
	// It is shared: use Install for a root that may be changed.
	Root string
}

// Series lists the kernels that tests compare tenon with. Another release of Debian has
// others, which TENON_TEST_SERIES can name.
func Series() []string { return strings.Fields(cmp.Or(os.Getenv("TENON_TEST_SERIES"), "6.1 6.12")) }

// Get returns a cloud kernel of a series, such as "6.1" or "6.12". That of 6.1 is the newer
// one of Pair.
func Get(t testing.TB, series string) *Kernel {
	t.Helper()
	return GetOf(t, series, Cloud)
}

// GetOf is Get for any flavour.
func GetOf(t testing.TB, series, flavour string) *Kernel {
	t.Helper()
	board := (&Kernel{Release: flavour}).board()
	testenv.Need(t, "apt-get", "dpkg-deb", Depmod, "make", board.tools+"gcc", "cpio", board.qemu)
	if testing.Short() {
		t.Skip("needs a real kernel")
	}
	releases, err := Releases(series, flavour)
	if series == "6.1" && flavour != PPC64 {
		releases, err = pairOf(flavour)
	}
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	return mustFetch(t, releases[0])
}

// Pair returns two successive builds of the 6.1 cloud kernel. Where the archive has
// such a pair, they agree in module_layout, so that some modules fit both.
func Pair(t testing.TB) (older, newer *Kernel) {
	t.Helper()
	return PairOf(t, Cloud)
}

// PairOf is Pair for any flavour.
func PairOf(t testing.TB, flavour string) (older, newer *Kernel) {
	t.Helper()
	newer = GetOf(t, "6.1", flavour)
	releases, _ := pairOf(flavour) // GetOf has seen its error
	return mustFetch(t, releases[1]), newer
}

func mustFetch(t testing.TB, release string) *Kernel {
	t.Helper()
	k, err := Fetch(release)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

var lists sync.Map

// remembered makes a list once in this process.
func remembered(key string, list func() ([]string, error)) ([]string, error) {
	once, _ := lists.LoadOrStore(key, sync.OnceValues(list))
	return once.(func() ([]string, error))()
}

func pairOf(flavour string) ([]string, error) {
	return remembered("pair "+flavour, func() ([]string, error) { return PairReleases("6.1", flavour) })
}

// PairReleases returns the releases that Pair would choose, the newer first.
func PairReleases(series, flavour string) ([]string, error) {
	releases, err := Releases(series, flavour)
	if err != nil {
		return nil, err
	}
	if len(releases) < 2 {
		return nil, fmt.Errorf("two builds of Linux %s in apt's lists", series)
	}
	previous := ""
	for i, release := range releases {
		symvers, err := (&Kernel{Release: release}).Symvers()
		if err != nil {
			return nil, err
		}
		rows, err := os.ReadFile(symvers)
		if err != nil {
			return nil, err
		}
		layout := string(regexp.MustCompile(`\w+\tmodule_layout\t`).Find(rows))
		if layout == previous {
			return releases[i-1 : i+1], nil
		}
		previous = layout
	}
	return releases[:2], nil
}

func packageNames(architecture string) ([]string, error) {
	return remembered("names "+architecture, func() ([]string, error) {
		names, err := apt(architecture, "", "apt-cache", "pkgnames", "linux-")
		return slices.Sorted(strings.FieldsSeq(names)), err
	})
}

// Releases lists the builds of a series whose image and headers apt can download,
// the newest first. There is at least one.
func Releases(series, flavour string) ([]string, error) {
	names, err := packageNames(architectureOf(flavour))
	if err != nil {
		return nil, err
	}
	pattern := regexp.MustCompile(`^linux-headers-(` + regexp.QuoteMeta(series) + `\.(?:0-)?(\d+)(?:\+\w+)?-` + flavour + `)$`)
	build := map[string]int{}
	var releases []string
	for _, name := range names {
		if m := pattern.FindStringSubmatch(name); m != nil && slices.Contains(names, "linux-image-"+m[1]) {
			build[m[1]], _ = strconv.Atoi(m[2])
			releases = append(releases, m[1])
		}
	}
	if len(releases) == 0 {
		return nil, fmt.Errorf("a build of Linux %s (%s) in apt's lists", series, flavour)
	}
	slices.SortFunc(releases, func(a, b string) int { return build[b] - build[a] })
	return releases, nil
}

func imagePackage(release string) string { return qualified("linux-image-"+release, release) }

// Fetch downloads and unpacks a kernel, unless that has been done before.
func Fetch(release string) (*Kernel, error) {
	root, err := cached(release, func(dir string) error {
		if err := unpackWithParts(dir, imagePackage(release), `linux-(base|binary|modules)-[^ ,\n]+`); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(dir, "boot"), 0o755); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(dir, "lib")); err != nil {
			if err := os.Rename(filepath.Join(dir, "usr/lib"), filepath.Join(dir, "lib")); err != nil {
				return err
			}
		}
		_, err := output(dir, Depmod, "-b", dir, release)
		return err
	})
	return &Kernel{Release: release, Root: root}, err
}

// Deb returns the path of the kernel's package file.
func (k *Kernel) Deb() (string, error) { return Deb(imagePackage(k.Release)) }

// Image returns the path of the vmlinuz.
func (k *Kernel) Image() string { return k.bootFile("vmlinuz") }

// Config returns the path of the configuration.
func (k *Kernel) Config() string { return k.bootFile("config") }

// bootFile finds a file in /boot, or with the modules, where newer packages keep it.
func (k *Kernel) bootFile(name string) string {
	if path, err := only(filepath.Join(k.Modules(), name)); err == nil {
		return path
	}
	return filepath.Join(k.Root, "boot", name+"-"+k.Release)
}

// Modules returns the kernel's folder under lib/modules.
func (k *Kernel) Modules() string { return filepath.Join(k.Root, "lib/modules", k.Release) }

// Symvers returns the path of the kernel's Module.symvers. It downloads far less
// than Headers.
func (k *Kernel) Symvers() (string, error) {
	name := "linux-headers-" + k.Release
	dir, err := Package(qualified(name, k.Release))
	return filepath.Join(dir, "usr/src", name, "Module.symvers"), err
}

// Install adds the kernel to a scratch root, with or without its headers (which
// serve for reading only; build against Headers). Modules and images are hard links
// where possible: replace or remove them, but never write into them.
func (k *Kernel) Install(root string, headers bool) error {
	trees := []string{k.Root + "/boot", k.Root + "/lib"}
	if headers {
		name := "linux-headers-" + k.Release
		dir, err := Package(qualified(name, k.Release))
		if err != nil {
			return err
		}
		trees = append(trees, dir+"/usr")
		build := filepath.Join(root, "lib/modules", k.Release, "build")
		if err := errors.Join(os.MkdirAll(filepath.Dir(build), 0o755), os.Symlink("/usr/src/"+name, build)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	if _, err := output(root, "cp", slices.Concat([]string{"-anl"}, trees, []string{"."})...); err == nil {
		return nil
	}
	_, err := output(root, "cp", slices.Concat([]string{"-an"}, trees, []string{"."})...)
	return err
}
