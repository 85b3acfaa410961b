package relink_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/relink"
)

// earlyCases gives the table that leads to each symbol of early.c, if any does.
var earlyCases = map[string]string{
	"early_int":           "__param",
	"early_string":        "__param",
	"early_array":         "__param",
	"early_count":         "__param",
	"early_charp":         "__param",
	"early_charp_element": "__param",
	"early_other_type":    "__param",
	"early_show":          "__param",
	"early_free":          "__param",
	"early_element_type":  "__param",
	"early_jump_target":   "__param",
	"early_fixup":         "__param",
	"early_replacement":   "__param",
	"early_static_call":   "__param",
	"early_register":      "__tracepoints",
	"early_unregister":    "__tracepoints",
	"early_event":         "_ftrace_events",
	"early_eval":          "_ftrace_eval_map",
	"early_bpf":           "__bpf_raw_tp_map",
	"early_srcu":          "___srcu_struct_ptrs",
	"early_index":         ".printk_index",
	"early_debug_class":   "__dyndbg_classes",
	"early_debug_format":  "__dyndbg",
	"early_kunit":         ".kunit_test_suites",
	"early_constructor":   ".init_array",
	"early_unknown":       "__table_of_the_future",
	"early_this_module":   ".gnu.linkonce.this_module",
	"early_blacklist":     "_kprobe_blacklist",
	"early_injection":     "_error_injection_whitelist",
	"early_key":           "__jump_table",
	"early_call_slot":     ".altinstructions",
	"late_number":         "",
	"late_neighbour":      "",
	"late_listed":         "",
	"late_static_call":    "",
	"late_replacement":    "",
	"late_init":           "",
	"late_exit":           "",
}

func TestEarlyReferences(t *testing.T) {
	for _, series := range testkernel.Series() {
		l := openLab(t, series)
		address := must.Get(l.kernel.Symbols()).Lookup("max_threads")[0].Address
		var edits []edit
		for name := range earlyCases {
			edits = append(edits, edit{name, "", fmt.Sprintf("%x d", address)})
		}
		m := l.module("early")
		_, err := relink.Prepare(m, l.variant(t, edits...), kmod.StrategyRelink, relink.Options{})
		misfit, ok := errors.AsType[*relink.MisfitError](err)
		if !ok {
			t.Fatalf("%s: got %v, want a misfit", series, err)
		}
		messages, imported := map[string]string{}, map[string]bool{}
		for _, p := range misfit.Problems {
			messages[p.Symbol] = p.Message
		}
		for _, wanted := range m.Imports {
			imported[wanted.Name] = true
		}
		for name, table := range earlyCases {
			t.Run(series+"/"+name, func(t *testing.T) {
				switch got := messages[name]; {
				case !imported[name]:
					t.Error("the module does not use it")
				case table == "" && got != "":
					t.Errorf("refused: it %s", got)
				case table != "" && !strings.HasPrefix(got, "is reached from "+table+","):
					t.Errorf("got %q, want it reached from %s", got, table)
				}
			})
		}
	}
}

func TestOrdinaryTablesAreAccepted(t *testing.T) {
	for _, series := range testkernel.Series() {
		l := openLab(t, series)
		m := l.prepared("late", kmod.StrategyRelink)
		f := must.Get(elf.NewFile(bytes.NewReader(m.ELF())))
		for _, table := range []string{
			"__bug_table", ".orc_unwind_ip", "__mcount_loc", "__ex_table", ".altinstructions", "__jump_table",
			".static_call_sites", ".smp_locks", "__dyndbg", "__param", "__ksymtab",
		} {
			if f.Section(table) == nil {
				t.Errorf("%s: the module has no %s", series, table)
			}
		}
		result, err := relink.Relink(through(t, m, "strip", "--strip-unneeded"), l.kernel, relink.Options{})
		if got := outcome(t, "max_threads", result, err); got != "bound" {
			t.Errorf("%s, stripped: %s", series, got)
		}
	}
}

func TestEarlyCallWithoutSymbol(t *testing.T) {
	for _, series := range testkernel.Series() {
		l := openLab(t, series)
		m := through(t, l.module("stripped"), "strip", "--strip-unneeded")
		result, err := relink.Prepare(m, l.kernel, kmod.StrategyRelink, relink.Options{})
		if got := outcome(t, "max_threads", result, err); got != "early-reference" {
			t.Errorf("%s: %s", series, got)
		}
	}
}

// preparedUnsafely hides a module's parameters from Prepare, to get what a tenon that
// trusted them made.
func (l *lab) preparedUnsafely(name string) *kmod.Module {
	hidden := patched(l.module(name), "__param\x00", ".data.p\x00")
	result := must.Get(relink.Prepare(hidden, l.kernel, kmod.StrategyRelink, relink.Options{}))
	return patched(result.Module, ".data.p\x00", "__param\x00")
}

func TestStringParameterIsRefused(t *testing.T) {
	for _, series := range testkernel.Series() {
		l := openLab(t, series)
		for _, name := range []string{"stale", "stale_weak"} {
			result, err := relink.Prepare(l.module(name), l.kernel, kmod.StrategyRelink, relink.Options{})
			if got := outcome(t, "devkmsg_log_str", result, err); got != "early-reference" {
				t.Errorf("%s: preparing %s: %s", series, name, got)
			}
			result, err = relink.Relink(l.preparedUnsafely(name), l.kernel, relink.Options{})
			if got := outcome(t, "devkmsg_log_str", result, err); got != "early-reference" {
				t.Errorf("%s: relinking %s: %s", series, name, got)
			}
		}
	}
}

func TestUpdateLeavesAnUnsafeModule(t *testing.T) {
	l, dir := openLab(t, "6.1"), t.TempDir()
	older, _ := testkernel.Pair(t)
	must.Do(older.Install(dir, false))
	write(dir, "lib/modules/"+l.Release+"/extra/stale.ko", l.preparedUnsafely("stale").Bytes())
	out, err := exec.Command(command(), "kmod", "update", "--root", dir).CombinedOutput()
	if !strings.Contains(string(out), "is reached from __param") {
		t.Errorf("got %v\n%s", err, out)
	}
	if carried := must.Get(filepath.Glob(dir + "/lib/modules/*/weak-updates/*")); len(carried) > 0 {
		t.Errorf("it carried %v", carried)
	}
}

func TestParametersPrecedeTheGuard(t *testing.T) {
	for _, series := range testkernel.Series() {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			l, b := openLab(t, series), &boot{dir: t.TempDir()}
			version := must.Get(l.kernel.Build()).Version
			// The guard refuses these, yet their addresses are right, so a write can be seen.
			elsewhere := func(m *kmod.Module) []byte {
				return patched(m, version, version[:len(version)-1]+"!").Bytes()
			}
			late := l.prepared("late", kmod.StrategyRelink)
			stale := l.preparedUnsafely("stale")
			b.add("late.ko", late.Bytes())
			b.add("late-elsewhere.ko", elsewhere(late))
			b.add("stale.ko", stale.Bytes())
			b.add("stale-elsewhere.ko", elsewhere(stale))

			const parameters = " 'flag=1 text=a buffer=b numbers=1,2 texts=c,d dyndbg=+p'"
			b.run("tryload late-elsewhere.ko"+parameters, "ENOEXEC")
			b.run("tryload late.ko"+parameters, "OK")
			b.run("echo $(($(cat /sys/module/late/parameters/threads) - threads))", "0")

			const written = "grep -c WRITTEN /proc/sys/kernel/printk_devkmsg"
			for _, name := range []string{"stale.ko", "stale-elsewhere.ko"} {
				b.run("tenon kmod load "+name+" mode=WRITTEN 2>&1 | grep -c 'is reached from __param'", "1")
			}
			b.run(written, "0")
			b.run("tryload stale-elsewhere.ko mode=WRITTEN", "ENOEXEC")
			b.run(written, "1")
			b.finish(t, l.Kernel)
		})
	}
}
