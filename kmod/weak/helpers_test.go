//go:build linux

package weak_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/weak"
)

// A system is a scratch root. Its methods take paths below lib/modules, or absolute ones.
type system struct {
	*testing.T
	root *kmod.Root
}

const redHatOrder = "search updates extra built-in weak-updates\n"

// newSystem has made-up kernels, which export "stable" with CRC 1 and "moving" with the
// last digit of their release.
func newSystem(t *testing.T, releases ...string) system {
	testenv.Need(t, "gcc", testkernel.Depmod)
	s := system{t, must.Get(kmod.OpenRoot(t.TempDir()))}
	s.write("/etc/depmod.d/dist.conf", redHatOrder)
	for _, release := range releases {
		s.write("/boot/symvers-"+release, export("module_layout", "7", "vmlinux")+export("stable", "1", "vmlinux")+export("moving", release[len(release)-1:], "vmlinux"))
		s.write("/boot/config-"+release, "CONFIG_MODULES=y\nCONFIG_MODVERSIONS=y\n")
		s.module(release+"/kernel/own.ko", `INFO("intree=Y");`)
	}
	return s
}

func export(symbol, crc, owner string) string {
	return fmt.Sprintf("0x0000000%s\t%s\t%s\tEXPORT_SYMBOL\t\n", crc, symbol, owner)
}

func (s system) host(file string) string {
	if !filepath.IsAbs(file) {
		file = "/lib/modules/" + file
	}
	return filepath.Join(s.root.Dir(), file)
}

// write replaces a file, as a package manager does.
func (s system) write(file, content string) {
	must.Do(os.MkdirAll(filepath.Dir(s.host(file)), 0o755))
	s.remove(file)
	must.Do(os.WriteFile(s.host(file), []byte(content), 0o755))
}

func (s system) link(file, target string) {
	must.Do(os.MkdirAll(filepath.Dir(s.host(file)), 0o755))
	must.Do(os.Symlink(target, s.host(file)))
}

func (s system) read(file string) string  { return string(testenv.Read(s, s.host(file))) }
func (s system) remove(file string)       { must.Do(os.RemoveAll(s.host(file))) }
func (s system) extend(file, more string) { s.write(file, s.read(file)+more) }

var compiled sync.Map

// compile builds a module from the macros of the demo's module.h.
func (s system) compile(source string) string {
	if _, ok := compiled.Load(source); !ok {
		compiler := "gcc -fno-pic -include " + filepath.Join(testenv.Root(), "cmd/tenon/demo/kmod/module.h")
		compiled.Store(source, string(testenv.Read(s, testenv.Compile(s, compiler, "module.c", source))))
	}
	data, _ := compiled.Load(source)
	return data.(string)
}

func header(name, release string) string {
	return fmt.Sprintf(`MODULE(%q, "%s SMP modversions ", "GPL"); VERSION(module_layout, 7); IMPORT(stable, 1);`, name, release)
}

// module installs one that is built for the release in its path.
func (s system) module(file string, body ...string) {
	release, _, _ := strings.Cut(file, "/")
	name, _ := kmod.ModuleName(file)
	s.write(file, s.compile(header(name, release)+strings.Join(body, "")))
}

// onlyFor makes a module fit the releases that end in a digit.
func onlyFor(digit int) string { return fmt.Sprintf("IMPORT(moving, %d);", digit) }

func offers(symbol string, crc int) string {
	return fmt.Sprintf(`EXPORT(%s, %d, "", "");`, symbol, crc)
}

func uses(symbol string, crc int) string { return fmt.Sprintf("IMPORT(%s, %d);", symbol, crc) }

// depmod is what a package runs after it has installed modules.
func (s system) depmod(release string) {
	testenv.Run(s, testkernel.Depmod, "-b", s.root.Dir(), "-C", s.host("/etc/depmod.d"), release)
}

func (s system) status() *weak.Plan { return must.Get(weak.Status(s.root, weak.Options{})) }

// update also checks that a dry run writes nothing and that a second run changes nothing.
func (s system) update(options weak.Options) *weak.Plan {
	s.Helper()
	before := s.snapshot(true)
	must.Get(weak.NewPlan(s.root, options))
	s.same("a dry run", before, s.snapshot(true))
	plan := must.Get(weak.Update(s.root, options))
	if err := plan.Err(); err != nil {
		s.Fatal(err)
	}
	if options.Added == nil && options.Removed == nil {
		before = s.snapshot(true)
		for _, k := range must.Get(weak.Update(s.root, options)).Kernels {
			if k.Err != nil || k.Depmod || len(k.Changes) > 0 {
				s.Errorf("a second run did %+v", k)
			}
		}
		s.same("a second run", before, s.snapshot(true))
	}
	return plan
}

func (s system) updateAll() *weak.Plan { s.Helper(); return s.update(weak.Options{}) }

// snapshot describes every file of the root, but for the large ones of real kernels.
func (s system) snapshot(withTimes bool) (lines []string) {
	must.Do(filepath.WalkDir(s.root.Dir(), func(host string, entry fs.DirEntry, err error) error {
		must.Do(err)
		line := strings.TrimPrefix(host, s.root.Dir())
		info := must.Get(entry.Info())
		if entry.Type() == fs.ModeSymlink {
			line += " -> " + must.Get(os.Readlink(host))
		} else if !entry.IsDir() && !strings.Contains(line, "/kernel/") && info.Size() < 1<<20 {
			line += fmt.Sprintf(" %.6x", sha256.Sum256(must.Get(os.ReadFile(host))))
		}
		if withTimes {
			line += " " + info.ModTime().String()
		}
		lines = append(lines, line)
		return nil
	}))
	return lines
}

func (s system) same(what string, want, got []string) {
	s.Helper()
	only := func(a, b []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) }), "\n")
	}
	if !slices.Equal(want, got) {
		s.Fatalf("%s lacks\n%s\nand has\n%s", what, only(want, got), only(got, want))
	}
}

// carries checks a kernel's weak-updates: "NAME -> TARGET" for a link, "NAME" for a file.
func (s system) carries(release string, want ...string) {
	s.Helper()
	var got []string
	for _, line := range s.snapshot(false) {
		if rest, ok := strings.CutPrefix(line, "/lib/modules/"+release+"/weak-updates/"); ok && strings.Contains(rest, " ") {
			if !strings.Contains(rest, "->") {
				rest = strings.Fields(rest)[0]
			}
			got = append(got, strings.Replace(rest, "/lib/modules/", "", 1))
		}
	}
	s.same(release+"'s weak-updates", want, got)
}

// resolve returns the file that modprobe would load for a name, below the kernel's folder.
func (s system) resolve(release, name string) string {
	out := testenv.Try(s, "/sbin/modprobe", "-C", "/dev/null", "-d", s.root.Dir(), "-S", release, "--show-depends", name).Stdout
	words := strings.Fields(out)
	if len(words) == 0 {
		return ""
	}
	_, file, _ := strings.Cut(words[len(words)-1], "/"+release+"/")
	return file
}

func (s system) resolves(release, name, want string) {
	s.Helper()
	if got := s.resolve(release, name); got != want {
		s.Errorf("modprobe %s on %s takes %q, want %q", name, release, got, want)
	}
}

// says checks a module's state, and that its reason or advice has some words.
func (s system) says(plan *weak.Plan, release, name string, state weak.State, words string) {
	s.Helper()
	for _, k := range plan.Kernels {
		for _, p := range k.Modules {
			if p.Kernel == release && p.Module == name {
				if p.State != state || !strings.Contains(p.Reason, words) {
					s.Errorf("%s on %s is %s (%s), want %s (%s)", name, release, p.State, p.Reason, state, words)
				}
				return
			}
		}
	}
	s.Errorf("the plan has no %s on %s", name, release)
}
