//go:build linux

package kmod_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

// dependencies returns, by name, each of a kernel's modules and all that it needs,
// in the order of loading, as depmod has worked it out.
func dependencies(t *testing.T, k *testkernel.Kernel) map[string][]string {
	all := map[string][]string{}
	for line := range strings.Lines(string(testenv.Read(t, k.Modules()+"/modules.dep"))) {
		paths := strings.Fields(strings.Replace(line, ":", "", 1))
		name, _ := kmod.ModuleName(paths[0])
		slices.Reverse(paths)
		all[name] = paths
	}
	return all
}

// A fate is what became of a module in the guest.
type fate struct {
	answer string
	hasBTF bool
}

// tryInGuest loads each module after the kernel's own modules that it depends on.
// One whose dependencies do not start, for want of hardware, has no fate.
func tryInGuest(t *testing.T, k *testkernel.Kernel, modules []*kmod.Module, keep bool) map[string]fate {
	// The warning of an unknown parameter comes after all of the loader's checks and
	// before init, which may fail for reasons of its own.
	script := `try() {
		name=$1 file=$2; shift 2
		for dependency; do
			base=${dependency%%.*}
			[ -d /sys/module/${base//-/_} ] || tryload /m/own/$dependency >/dev/null || return
		done
		[ -d /sys/module/$name ] && return
		answer=$(tryload $file tenon_probe=1) btf=no
		[ -e /sys/kernel/btf/$name ] && btf=yes
		echo "fate $name $answer $btf"
		[ $answer = OK -a -z "$keep" ] && rmmod $name
	}
	keep=` + map[bool]string{true: "yes"}[keep] + "\n"
	dir, needs := t.TempDir(), dependencies(t, k)
	must.Do(os.Mkdir(dir+"/own", 0o755))
	for _, m := range modules {
		must.Do(os.WriteFile(dir+"/"+m.Name+".ko", m.Bytes(), 0o644))
		script += fmt.Sprintf("try %s /m/%[1]s.ko", m.Name)
		for _, name := range m.Depends {
			for _, path := range needs[name] {
				must.Do(os.WriteFile(dir+"/own/"+filepath.Base(path), testenv.Read(t, k.Modules()+"/"+path), 0o644))
				script += " " + filepath.Base(path)
			}
		}
		script += "\n"
	}
	script += "dmesg | grep tenon_probe"
	out := k.Run(t, testkernel.Guest{Files: map[string]string{"/m": dir}, Script: script})
	fates := map[string]fate{}
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) == 4 && words[0] == "fate" {
			if words[2] != "OK" && strings.Contains(out, " "+words[1]+": unknown parameter 'tenon_probe'") {
				words[2] = "started"
			}
			fates[words[1]] = fate{words[2], words[3] == "yes"}
		}
	}
	return fates
}

// compareFates returns how many modules the guest took and refused.
func compareFates(t *testing.T, k *testkernel.Kernel, modules []*kmod.Module, fates map[string]fate, options kmod.Options) (taken, refused int) {
	for view, kernel := range views(t, k) {
		taken, refused = 0, 0
		for i, v := range must.Get(kernel.Check(modules, options)) {
			fate, ok := fates[modules[i].Name]
			if !ok {
				continue
			}
			want := strings.Replace(fate.answer, "started", "OK", 1)
			if answer(v) != want || len(uncheckedRules(v)) > 0 {
				t.Errorf("%s: the guest says %s, tenon %+v", view, want, v)
			}
			if v.Loads {
				taken++
			} else {
				refused++
			}
		}
	}
	t.Logf("%s took %d modules and refused %d", k.Release, taken, refused)
	return taken, refused
}

// someModules returns an even sample of a kernel's modules. Those that others need
// come first, before they are loaded for those others.
func someModules(t *testing.T, k *testkernel.Kernel, count int) (modules []*kmod.Module) {
	var all [][]string
	for _, paths := range dependencies(t, k) {
		all = append(all, paths)
	}
	slices.SortFunc(all, func(a, b []string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a[len(a)-1], b[len(b)-1])) })
	for i := range count {
		paths := all[i*len(all)/count]
		// Self-tests run long, and watchdogs reset the machine.
		if path := paths[len(paths)-1]; !strings.Contains(path, "test") && !strings.Contains(path, "tcrypt") && !strings.Contains(path, "watchdog") {
			modules = append(modules, must.Get(kmod.OpenModule(k.Modules()+"/"+path)))
		}
	}
	return modules
}

func TestInTreeModulesOnTheBuildBefore(t *testing.T) {
	t.Parallel()
	older, newer := testkernel.Pair(t)
	modules := someModules(t, newer, 260)
	fates := tryInGuest(t, older, modules, false)
	if taken, refused := compareFates(t, older, modules, fates, kmod.Options{Each: true}); taken+refused < 200 {
		t.Errorf("only %d modules were taken and %d refused", taken, refused)
	}

	// Debian tolerates foreign BTF, but shows only what it found valid. That tells
	// what a strict kernel would do.
	root := t.TempDir()
	must.Do(older.Install(root, false))
	config := root + "/boot/config-" + older.Release
	strict := strings.Replace(string(testenv.Read(t, config)), "CONFIG_MODULE_ALLOW_BTF_MISMATCH=y", "", 1)
	must.Do(os.Remove(config))
	must.Do(os.WriteFile(config, []byte(strict), 0o644))
	kernel, valid, invalid := openKernel(root, older.Release), 0, 0
	for i, v := range must.Get(kernel.Check(modules, kmod.Options{Each: true})) {
		if fate := fates[modules[i].Name]; fate.answer == "OK" {
			if v.Loads != fate.hasBTF || !v.Loads && kinds(v.Problems) != "btf-mismatch" {
				t.Errorf("valid BTF in the guest: %v, tenon %+v", fate.hasBTF, v)
			}
			valid++
			if !v.Loads {
				valid, invalid = valid-1, invalid+1
			}
		}
	}
	t.Logf("BTF was valid in %d modules and not in %d", valid, invalid)
	for _, v := range must.Get(kernel.Check(someModules(t, older, 100), kmod.Options{Each: true})) {
		if !v.Loads || len(uncheckedRules(v)) > 0 {
			t.Errorf("a strict kernel refuses its own module: %+v", v)
		}
	}
}

func TestInTreeModulesOnTheNextSeries(t *testing.T) {
	t.Parallel()
	k := testkernel.Get(t, "6.12")
	modules := someModules(t, k, 30)
	for _, m := range someModules(t, testkernel.Get(t, "6.1"), 12) {
		if !slices.ContainsFunc(modules, func(own *kmod.Module) bool { return own.Name == m.Name }) {
			modules = append(modules, m)
		}
	}
	if taken, refused := compareFates(t, k, modules, tryInGuest(t, k, modules, false), kmod.Options{Each: true}); taken < 15 || refused < 5 {
		t.Errorf("only %d modules were taken and %d refused", taken, refused)
	}
}

func TestDKMSModules(t *testing.T) {
	t.Parallel()
	older, newer := testkernel.Pair(t)
	var modules []*kmod.Module
	for _, name := range []string{"dm-writeboost", "nat-rtsp"} {
		sources := must.Get(filepath.Glob(must.Get(testkernel.Package(name+"-dkms")) + "/usr/src/*"))[0]
		dir := t.TempDir()
		must.Do(os.CopyFS(dir, os.DirFS(sources)))
		must.Do(newer.Make(dir, "KCFLAGS=-g0"))
		for _, path := range must.Get(filepath.Glob(dir + "/*.ko")) {
			modules = append(modules, must.Get(kmod.OpenModule(path)))
		}
	}
	if taken, _ := compareFates(t, newer, modules, tryInGuest(t, newer, modules, true), kmod.Options{}); taken != 3 {
		t.Errorf("the build kernel took %d modules, expected 3", taken)
	}
	if taken, refused := compareFates(t, older, modules, tryInGuest(t, older, modules, true), kmod.Options{}); taken+refused != 3 {
		t.Errorf("the other kernel tried %d modules, expected 3", taken+refused)
	}
}
