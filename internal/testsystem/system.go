//go:build linux

// Package testsystem gives tests a scratch Debian system with the real dpkg, DKMS, kmod and
// initramfs tools. It is a chroot of packages that are unpacked and never installed, so
// making one needs root.
package testsystem

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

// Generator is the Debian package whose kernel hooks make the initramfs.
type Generator string

// The generators. With NoInitramfs, kernels get none, which is much faster.
const (
	NoInitramfs    Generator = ""
	InitramfsTools Generator = "initramfs-tools"
	Dracut         Generator = "dracut"
)

// basePackages leave out DKMS, which would bring a compiler, and the generators' hooks.
var basePackages = []string{
	"base-files", "bash", "coreutils", "dash", "debconf", "debianutils", "diffutils", "dpkg", "dracut-core",
	"findutils", "grep", "gzip", "initramfs-tools-core", "kmod", "libc-bin", "linux-base", "make", "mawk", "mount",
	"perl-base", "sed", "sysvinit-utils", "tar", "util-linux", "zstd",
}

var baseTree = sync.OnceValues(func() (string, error) { return testkernel.Closure(basePackages...) })

// System is one scratch root. Its methods take paths as seen from inside.
type System struct {
	t   testing.TB
	dir string
}

// New returns a system without kernels. More packages may be named, such as a kernel's
// headers. TENON_TEST_DKMS names a package file to use in place of Debian's dkms.
func New(t testing.TB, generator Generator, more ...string) *System {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a chroot")
	}
	testenv.Need(t, "apt-get", "dpkg-deb", "bash", "tar")
	s := &System{t: t, dir: t.TempDir()}
	if err := mayIsolate(); err != nil {
		testenv.Missing(t, "root, with the right to make namespaces: "+err.Error())
	}
	tree, err := baseTree()
	if len(more) > 0 {
		tree, err = testkernel.Closure(slices.Concat(basePackages, more)...)
	}
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	s.copyTree(tree)
	dkms := os.Getenv("TENON_TEST_DKMS")
	if dkms == "" {
		dkms = must.Get(testkernel.Deb("dkms"))
	}
	must.Do(testkernel.Extract(dkms, s.dir))
	if generator != NoInitramfs {
		must.Do(testkernel.Extract(must.Get(testkernel.Deb(string(generator))), s.dir))
	}
	s.configure()
	return s
}

// copyTree shares /usr with the cache where it can: replace files there, never write into them.
func (s *System) copyTree(tree string) {
	for _, entry := range must.Get(os.ReadDir(tree)) {
		from := filepath.Join(tree, entry.Name())
		if entry.Name() == "usr" && testenv.Try(s.t, "cp", "-al", from, s.dir).Status == testenv.Success {
			continue
		}
		testenv.Run(s.t, "cp", "-a", from, s.dir)
	}
}

// setup does the little that the packages' scripts and Debian's installer would have done.
const setup = `
mknod -m 666 /dev/null c 1 3
mknod -m 666 /dev/zero c 1 5
mknod -m 666 /dev/urandom c 1 9
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ln -s mawk /usr/bin/awk
ln -s which.debianutils /usr/bin/which
ldconfig
`

func (s *System) configure() {
	s.Write("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n")
	s.Write("/etc/group", "root:x:0:\n")
	s.Write("/etc/fstab", "")
	s.Write("/var/lib/dpkg/status", "")
	s.Write("/etc/dpkg/dpkg.cfg.d/scratch", "force-unsafe-io\n")
	// A quiet DKMS starts a progress meter for each step, and may wait seconds for it.
	s.Write("/etc/dkms/framework.conf.d/scratch.conf", "verbose=1\n")
	s.Write("/etc/initramfs-tools/conf.d/scratch", "MODULES=list\nCOMPRESSLEVEL=1\nRESUME=none\nFSTYPE=none\n")
	s.Write("/etc/dracut.conf.d/scratch.conf", "hostonly=no\ncompress='zstd -1 -q'\nearly_microcode=no\n")
	s.Must(setup)
	// dpkg deletes a folder with its last owner, even the link /lib.
	owner := Package{Name: "folders", Version: "1", Files: map[string]string{
		"/boot/.keep": "", "/lib/modules/.keep": "", "/usr/src/.keep": "",
	}}
	s.Must("dpkg -i " + s.Add(owner) + " && rm /boot/.keep /lib/modules/.keep /usr/src/.keep")
}

// ShrinkInitramfs leaves little but modules in each initramfs. It is made faster, and cannot boot.
func (s *System) ShrinkInitramfs() {
	s.Must("rm /usr/share/initramfs-tools/hooks/*")
	s.Write("/etc/dracut.conf.d/small.conf", "dracutmodules=' dash '\nkernel_only=yes\n")
}

// Host returns where a path of the system is on this machine.
func (s *System) Host(path string) string { return filepath.Join(s.dir, path) }

// Write creates or replaces a file, which may be run.
func (s *System) Write(path, content string) {
	write(s.Host(path), content)
}

func write(path, content string) {
	must.Do(os.MkdirAll(filepath.Dir(path), 0o755))
	must.Do(os.RemoveAll(path))
	must.Do(os.WriteFile(path, []byte(content), 0o755))
}
