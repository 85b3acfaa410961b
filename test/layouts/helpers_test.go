//go:build linux

package layouts

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

// From the first of these builds to the second, types move that no CRC of the modules covers.
const builtFor, next = 59, 60

var scratch string

func TestMain(m *testing.M) {
	scratch = must.Get(os.MkdirTemp("", "tenon-layouts"))
	defer os.RemoveAll(scratch)
	must.Do(testkernel.UseCache(scratch))
	m.Run()
}

var command = sync.OnceValue(func() string {
	path := filepath.Join(scratch, "bin", "tenon")
	must.Do(testenv.Build("./cmd/tenon", "amd64", path))
	return path
})

func release(build int) string { return fmt.Sprintf("6.1.0-%d-%s", build, testkernel.Cloud) }

func debian(t *testing.T, build int) *testkernel.Kernel {
	t.Helper()
	testkernel.Get(t, "6.1")
	needPackage(t, "linux-image-"+release(build))
	return must.Get(testkernel.Fetch(release(build)))
}

var packages = sync.OnceValue(func() []string {
	return strings.Fields(string(must.Get(exec.Command("apt-cache", "pkgnames", "linux-").Output())))
})

func needPackage(t *testing.T, name string) {
	t.Helper()
	if !slices.Contains(packages(), name) {
		t.Skip("the archive no longer has", name)
	}
}

// newRoot returns a system with some builds installed.
func newRoot(t *testing.T, builds ...int) string {
	t.Helper()
	root := t.TempDir()
	for _, build := range builds {
		must.Do(debian(t, build).Install(root, false))
	}
	return root
}

var modules struct {
	sync.Once
	dir string
}

// built returns a module of testdata as kbuild makes it, with DWARF.
func built(t *testing.T, name string) string {
	t.Helper()
	k := debian(t, builtFor)
	needPackage(t, "linux-headers-"+k.Release)
	modules.Do(func() {
		modules.dir = filepath.Join(scratch, "modules")
		must.Do(os.CopyFS(modules.dir, os.DirFS("testdata")))
		must.Do(k.Make(modules.dir, "KBUILD_MODPOST_WARN=1"))
	})
	return filepath.Join(modules.dir, name+".ko")
}

// stripped returns a copy of a module as DKMS and packagers leave it.
func stripped(t *testing.T, module string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(module))
	testenv.Run(t, "strip", "--strip-debug", "-o", path, module)
	return path
}

// install puts a module where a package would.
func install(t *testing.T, root, module string) {
	t.Helper()
	extra := filepath.Join(root, "lib/modules", release(builtFor), "extra")
	must.Do(os.MkdirAll(extra, 0o755))
	must.Do(os.WriteFile(filepath.Join(extra, filepath.Base(module)), testenv.Read(t, module), 0o644))
}

// carried lists what a kernel's weak-updates folder gives it.
func carried(root string, build int) string {
	var names []string
	pattern := filepath.Join(root, "lib/modules", release(build), "weak-updates/*.ko")
	for _, path := range must.Get(filepath.Glob(pattern)) {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

// expect runs tenon kmod, and returns its standard output. The exit status and some text in
// either output must be as given.
func expect(t *testing.T, status int, text string, args ...string) string {
	t.Helper()
	o := testenv.Try(t, command(), append([]string{"kmod"}, args...)...)
	if o.Status != fmt.Sprint("exit status ", status) || !strings.Contains(o.Stdout+o.Stderr, text) {
		t.Errorf("tenon kmod %s: want status %d and %q, got %+v", strings.Join(args, " "), status, text, o)
	}
	return o.Stdout
}

// A verdict is one of those that tenon kmod check prints as JSON.
type verdict struct {
	Loads, Fits        bool
	Problems, Warnings []kmod.Problem
	Unchecked          []string
	Causes             []kmod.Cause
}

func check(t *testing.T, status int, args ...string) verdict {
	t.Helper()
	var all []verdict
	must.Do(json.Unmarshal([]byte(expect(t, status, "", append([]string{"check", "--json"}, args...)...)), &all))
	return all[0]
}

// moveOf returns what some problems say of a member's offset.
func moveOf(problems []kmod.Problem, typ, member string) kmod.Move {
	for _, p := range problems {
		for _, m := range p.Moves {
			if p.Kind == kmod.KindLayoutChanged && p.Type == typ && m.Member == member && m.What == "offset" {
				return m
			}
		}
	}
	return kmod.Move{}
}
