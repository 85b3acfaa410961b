//go:build linux

package layouts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

// The offsets are those that pahole prints for the two builds.
func TestMovedTypesHoldModulesBack(t *testing.T) {
	t.Parallel()
	root := newRoot(t, builtFor, next)
	on := func(build int, module string) []string { return []string{"--root", root, "-k", release(build), module} }
	for _, c := range []struct {
		name, typ, member string
		old, new          int64
	}{
		{"walker", "struct pci_dev", "vendor", 60, 62},
		{"ipsec", "struct xfrm_state", "byspi", 40, 56},
		{"vcpu", "struct kvm_vcpu", "stat", 5352, 5472},
		{"iscsi", "struct iscsit_session", "sess_ops", 448, 488},
	} {
		for _, module := range []string{built(t, c.name), stripped(t, built(t, c.name))} {
			v := check(t, 1, on(next, module)...)
			if m := moveOf(v.Problems, c.typ, c.member); !v.Loads || v.Fits || m.Old != c.old || m.New != c.new {
				t.Errorf("%s: %+v", module, v)
			}
			check(t, 0, on(builtFor, module)...)
		}
	}
	for _, module := range []string{built(t, "counter"), stripped(t, built(t, "counter"))} {
		if v := check(t, 0, on(next, module)...); !v.Fits || len(v.Unchecked) > 0 {
			t.Errorf("%s uses nothing that moved: %+v", module, v)
		}
	}
}

func prepared(t *testing.T, tenon, module string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(module))
	testenv.Run(t, tenon, "kmod", "prepare", "--strategy", "relink", "-o", path,
		"--root", debian(t, builtFor).Root, "-k", release(builtFor), module)
	return path
}

// What prepare records needs neither DWARF nor the kernel that the module was built for.
func TestBoundModulesAreHeldBack(t *testing.T) {
	t.Parallel()
	relink := []string{"relink", "--root", debian(t, next).Root, "-k", release(next), "-o", t.TempDir() + "/out.ko"}
	bound := built(t, "bound")
	for _, module := range []string{
		prepared(t, command(), bound),
		stripped(t, prepared(t, command(), bound)),
		prepared(t, command(), stripped(t, bound)),
	} {
		expect(t, 1, "struct pci_dev changed: vendor (60 -> 62)", append(slices.Clip(relink), module)...)
		expect(t, 0, "pci_real_dma_dev", append(slices.Clip(relink), "--vouch", "pci_dev", module)...)
	}
}

func TestTheyWouldHaveMisread(t *testing.T) {
	t.Parallel()
	k, work := debian(t, next), t.TempDir()
	bound := stripped(t, prepared(t, command(), built(t, "bound")))
	expect(t, 0, "", "relink", "--root", k.Root, "-k", k.Release, "--vouch", "pci_dev", "-o", work+"/vouched.ko", bound)
	got := k.Run(t, testkernel.Guest{
		Files: map[string]string{
			"/walker.ko": stripped(t, built(t, "walker")), "/bound.ko": bound, "/vouched.ko": work + "/vouched.ko",
		},
		Programs: []string{command()},
		Script: `first() { dmesg -c | grep -m1 -o 'seen .*'; }
			cat /sys/bus/pci/devices/0000:00:00.0/vendor /sys/bus/pci/devices/0000:00:00.0/device
			tryload /walker.ko; first
			` + command() + ` kmod load /bound.ko 2>&1 | grep -o 'struct pci_dev changed'; first
			tryload /vouched.ko; first`,
	})
	if want := "0x8086\n0x1237\nOK\nseen 0000:8086\nstruct pci_dev changed\nOK\nseen 0000:8086\n"; got != want {
		t.Errorf("the guest printed\n%s\nwant\n%s", got, want)
	}
}

func removeKernel(root string, build int) {
	for _, pattern := range []string{"boot/*-" + release(build), "lib/modules/" + release(build) + "/[km]*"} {
		for _, path := range must.Get(filepath.Glob(filepath.Join(root, pattern))) {
			must.Do(os.RemoveAll(path))
		}
	}
}

func TestUpdateHoldsBack(t *testing.T) {
	t.Parallel()
	root := newRoot(t, builtFor, next)
	install(t, root, stripped(t, built(t, "walker")))
	install(t, root, stripped(t, built(t, "counter")))
	install(t, root, stripped(t, prepared(t, command(), built(t, "bound"))))
	update := func(want string, flags ...string) {
		t.Helper()
		testenv.Try(t, command(), append([]string{"kmod", "update", "--root", root}, flags...)...)
		if got := carried(root, next); got != want {
			t.Errorf("update %v carried %q, want %q", flags, got, want)
		}
	}
	update("counter")
	expect(t, 1, "struct pci_dev changed", "status", "--root", root, "-k", release(next))

	removeKernel(root, builtFor)
	update("counter")
	expect(t, 1, "struct pci_dev changed", "status", "--root", root, "-k", release(next))

	update("bound counter walker", "--vouch", "struct pci_dev")
	update("bound counter walker") // as when a hook runs
}

func TestBuildKernelIsNamedOrUnknown(t *testing.T) {
	t.Parallel()
	args := []string{"--root", debian(t, next).Root, stripped(t, built(t, "walker"))}
	if v := check(t, 0, args...); !v.Fits || !slices.Equal(v.Unchecked, []string{"layout"}) {
		t.Errorf("without the build kernel: %+v", v)
	}
	for _, builder := range []string{debian(t, builtFor).Image(), must.Get(debian(t, builtFor).Deb())} {
		expect(t, 1, "would misread", append([]string{"check", "--built-for", builder}, args...)...)
	}
}

func TestVendorVouchesForItsStableABI(t *testing.T) {
	t.Parallel()
	args := []string{"--root", newRoot(t, builtFor, next), "-k", release(next), built(t, "walker"), "--stable-abi"}
	var imports []string
	for line := range strings.Lines(testenv.Run(t, "nm", "-uj", built(t, "walker"))) {
		imports = append(imports, line)
	}
	whole := testenv.Write(t, "list", []byte("module_layout\n"+strings.Join(imports, "")))
	if v := check(t, 0, append(slices.Clip(args), whole)...); moveOf(v.Warnings, "struct pci_dev", "vendor").New != 62 {
		t.Errorf("no warning: %+v", v)
	}
	partial := testenv.Write(t, "list", []byte("module_layout\n"+strings.Join(imports[1:], "")))
	check(t, 1, append(args, partial)...)
}

// The first release recorded no layouts, and carried modules that misread.
func TestWhatTheFirstReleaseStored(t *testing.T) {
	t.Parallel()
	old, root := testenv.FirstRelease(t), newRoot(t, builtFor, next)
	sound := prepared(t, old, built(t, "counter"))
	bound := prepared(t, old, built(t, "bound"))
	relink := []string{"relink", "--root", root, "-k", release(next), "-o", t.TempDir() + "/out.ko"}
	expect(t, 0, "", append(slices.Clip(relink), sound)...)
	expect(t, 1, "struct pci_dev changed", append(relink, stripped(t, bound))...)

	for _, module := range []string{sound, bound, built(t, "walker")} {
		install(t, root, module)
	}
	testenv.Run(t, old, "kmod", "update", "--root", root)
	before := carried(root, next)
	testenv.Try(t, command(), "kmod", "update", "--root", root)
	if after := carried(root, next); before != "bound counter walker" || after != "counter" {
		t.Errorf("it carried %q, of which %q is left", before, after)
	}
}
