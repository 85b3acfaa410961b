package relink_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/relink"
)

func openARM64Lab(t *testing.T, series string) *lab {
	t.Helper()
	objects := "calls.o probe.o library.o"
	if series != "6.1" { // whose map lists no variables
		objects += " stale.o stripped.o early_arm64.o"
	}
	return labOf(testkernel.GetOf(t, series, testkernel.ARM64), objects)
}

// withKASLR has the guest show that the kernel is not where it was linked.
func (b *boot) withKASLR(k *kmod.Kernel) {
	linked := must.Get(k.Symbols()).Lookup("kernel_clone")[0].Address
	b.run(fmt.Sprintf("[ $function != %x ] && echo moved", linked), "moved")
}

const (
	reportCalls = ` && sed "s/^$function /right /" /sys/module/calls/parameters/report && rmmod calls`
	rightCalls  = "right processes=1 switches=1"
)

func TestOnAnotherARM64Build(t *testing.T) {
	t.Parallel()
	l, b := openARM64Lab(t, "6.1"), &boot{dir: t.TempDir()}
	older, _ := testkernel.PairOf(t, testkernel.ARM64)
	k := open(older.Root, older.Release)
	calls := l.prepared("calls", kmod.StrategyRelink)
	if must.Get(k.Export("module_layout")).CRC != calls.Layout().CRC {
		t.Skip("the archive has no two builds that share any module")
	}
	_, err := relink.Prepare(l.module("probe"), l.kernel, kmod.StrategyRelink, relink.Options{})
	if err == nil || !strings.Contains(err.Error(), "lists functions only") {
		t.Errorf("a module that uses a variable: %v", err)
	}
	v := must.Get(k.Check([]*kmod.Module{calls}, kmod.Options{}))[0]
	if len(v.Problems) != 1 || v.Problems[0].Kind != "bound-elsewhere" {
		t.Errorf("on the wrong build: %+v", v.Problems)
	}
	b.withKASLR(k)
	b.run("tryload "+b.add("wrong.ko", calls.Bytes()), string(v.Errno))
	b.run("dmesg | grep -c 'calls: bound to the addresses of Linux "+l.Release+" #'", "1")
	stripped := through(t, calls, l.Tool("strip"), "--strip-unneeded")
	for name, m := range map[string]*kmod.Module{"relinked.ko": calls, "stripped.ko": stripped} {
		relinked := must.Get(relink.Relink(m, k, relink.Options{}))
		b.run("tryload "+b.add(name, relinked.Data)+reportCalls, "OK\n"+rightCalls)
	}

	// What update carries to a system without headers is what status reports, and what loads.
	root := t.TempDir()
	must.Do(older.Install(root, false))
	must.Do(l.Install(root, false))
	write(root, "lib/modules/"+l.Release+"/extra/calls.ko", calls.Bytes())
	testenv.Run(t, command(), "kmod", "update", "--root", root, "--no-initramfs")
	testenv.Run(t, command(), "kmod", "status", "--root", root)
	carried := testenv.Read(t, root+"/lib/modules/"+older.Release+"/weak-updates/calls.ko")
	b.run("tryload "+b.add("carried.ko", carried)+reportCalls, "OK\n"+rightCalls)

	b.add("boot/vmlinuz-"+older.Release, testenv.Read(t, older.Image()))
	b.run("mv boot /; mkdir -p /lib/modules/"+older.Release+"; tenon kmod load wrong.ko"+reportCalls, rightCalls)
	b.finish(t, older)
}

func TestOnTheARM64BuildKernel(t *testing.T) {
	t.Parallel()
	l, b := openARM64Lab(t, "6.12"), &boot{dir: t.TempDir()}
	probe := l.prepared("probe", kmod.StrategyRelink)
	b.withKASLR(l.kernel)
	b.probe("relink.ko", probe.Bytes(), right)
	b.run("tryload "+b.add("calls.ko", l.prepared("calls", kmod.StrategyRelink).Bytes())+reportCalls, "OK\n"+rightCalls)
	denied := must.Get(relink.Relink(probe, l.variant(t, edit{"int_sqrt", otherCRC, ""}), relink.Options{}))
	b.probe("other-crc.ko", denied.Data, withoutExport)

	version := must.Get(l.kernel.Build()).Version
	b.run("tryload "+b.add("rebuilt.ko", patched(probe, version, version[:len(version)-1]+"!").Bytes()), "ENOEXEC")
	library := l.prepared("library", kmod.StrategyRelink)
	b.run("tryload "+b.add("library.ko", library.Bytes())+" && rmmod library && tryload library.ko", "OK\nOK")

	// With no image in the guest, these bind from /proc/kallsyms.
	load := func(name string) string {
		return "tenon kmod load " + b.add(name+"-late.ko", l.prepared(name, kmod.StrategyLoadTime).Bytes())
	}
	b.run(load("probe")+" && report", right)
	b.run(load("calls")+reportCalls, rightCalls)
	b.finish(t, l.Kernel)
}

func TestEarlyReferencesOnARM64(t *testing.T) {
	t.Parallel()
	l := openARM64Lab(t, "6.12")
	address := must.Get(l.kernel.Symbols()).Lookup("max_threads")[0].Address
	m := l.module("early_arm64")
	var edits []edit
	for _, wanted := range m.Imports {
		if strings.HasPrefix(wanted.Name, "early_") || strings.HasPrefix(wanted.Name, "late_") {
			edits = append(edits, edit{wanted.Name, "", fmt.Sprintf("%x d", address)})
		}
	}
	if len(edits) != 14 {
		t.Errorf("the module uses only %v", edits)
	}
	result, err := relink.Prepare(m, l.variant(t, edits...), kmod.StrategyRelink, relink.Options{})
	for _, e := range edits {
		got := outcome(t, e.symbol, result, err)
		if (got == "early-reference") != strings.HasPrefix(e.symbol, "early_") {
			t.Errorf("%s: %s", e.symbol, got)
		}
	}
	for symbol, m := range map[string]*kmod.Module{
		"devkmsg_log_str": l.module("stale"),
		"max_threads":     through(t, l.module("stripped"), l.Tool("strip"), "--strip-unneeded"),
	} {
		result, err := relink.Prepare(m, l.kernel, kmod.StrategyRelink, relink.Options{})
		if got := outcome(t, symbol, result, err); got != "early-reference" {
			t.Errorf("%s: %s", m.Name, got)
		}
	}
}

func TestSafetyRulesOnARM64(t *testing.T) {
	t.Parallel()
	l := openARM64Lab(t, "6.12")
	symbols := must.Get(l.kernel.Symbols())
	probe := l.prepared("probe", kmod.StrategyRelink)
	for _, c := range []struct{ symbol, at, want string }{
		{"max_threads", "process_counts", "prototype"}, // it has become per-CPU
		{"process_counts", "max_threads", "prototype"},
		{"nr_processes", "start_kernel", "init-memory"},
		{"max_threads", "boot_command_line", "init-memory"},
	} {
		s := symbols.Lookup(c.at)[0]
		k := l.variant(t, edit{c.symbol, "", fmt.Sprintf("%x %c", s.Address, s.Type)})
		result, err := relink.Relink(probe, k, relink.Options{})
		if got := outcome(t, c.symbol, result, err); got != c.want {
			t.Errorf("%s at %s: got %s, want %s", c.symbol, c.at, got, c.want)
		}
	}

	// Debian builds without BTI, so its C functions start with no landing, and those in assembly with one.
	for at, want := range map[string]string{"nr_processes": "sealed", "__arch_clear_user": "bound"} {
		k := l.variant(t, edit{"nr_processes", "", fmt.Sprintf("%x T", symbols.Lookup(at)[0].Address)},
			edit{"kallsyms_lookup_name", "", fmt.Sprintf("%x T", symbols.Lookup("clear_page")[0].Address)})
		root := string(kernel.Of(k).Home)
		config := append(must.Get(os.ReadFile(l.Config())), "CONFIG_ARM64_BTI_KERNEL=y\n"...)
		write(root, "boot/config-"+l.Release, config)
		result, err := relink.Relink(probe, open(root, l.Release), relink.Options{})
		if got := outcome(t, "nr_processes", result, err); got != want {
			t.Errorf("under BTI, a call to %s: got %s, want %s", at, got, want)
		}
	}
}
