package relink_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/unpack"
	"tenon/kmod/relink"
)

var command, arm64Command = commandFor("amd64"), commandFor("arm64")

func commandFor(goarch string) func() string {
	return sync.OnceValue(func() string {
		path := filepath.Join(scratch, goarch, "tenon")
		must.Do(testenv.Build("./cmd/tenon", goarch, path))
		return path
	})
}

// A boot collects commands for a guest, each with what it should print.
type boot struct {
	dir          string
	script, want string
}

// The guest compares what probe reports with /proc, and says "right" if they agree.
const guestFunctions = `cd /work
threads=$(cat /proc/sys/kernel/threads-max)
function=$(grep -m1 ' kernel_clone$' /proc/kallsyms | cut -d' ' -f1)
report() { sed "s/^$function $threads $threads percpu=1,1 /right /" /sys/module/probe/parameters/report; rmmod probe; }
`

const (
	right         = "right gcd=12 root=12 switches=1 nowhere=0"
	withoutExport = "right gcd=12 root=0 switches=1 nowhere=0"
)

func (b *boot) run(command, want string) {
	b.script += fmt.Sprintf("cat <<'END'\n$ %s\nEND\n%[1]s\n", command)
	b.want += fmt.Sprintf("$ %s\n%s\n", command, want)
}

func (b *boot) add(name string, data []byte) string {
	write(b.dir, name, data)
	return name
}

func (b *boot) probe(name string, data []byte, want string) {
	b.run("tryload "+b.add(name, data)+" && report", "OK\n"+want)
}

func (b *boot) finish(t *testing.T, k *testkernel.Kernel) {
	t.Helper()
	guest := testkernel.Guest{
		Script: "PATH=$PATH:" + scratch + "/amd64\n" + guestFunctions + b.script + "dmesg | grep -E 'WARNING|BUG'",
		Files:  map[string]string{"/work": b.dir},
	}
	if strings.HasSuffix(k.Release, testkernel.ARM64) {
		guest.Files["/bin/tenon"] = arm64Command()
		for _, name := range []string{"ld-linux-aarch64.so.1", "libc.so.6", "libdl.so.2", "libpthread.so.0"} {
			guest.Files["/lib/"+name] = "/usr/aarch64-linux-gnu/lib/" + name
		}
	} else {
		guest.Programs = []string{command()}
	}
	if got := k.Run(t, guest); got != b.want {
		t.Errorf("the guest printed\n%s\nwant\n%s", got, b.want)
	}
}

func TestOnTheBuildKernel(t *testing.T) {
	for _, series := range testkernel.Series() {
		t.Run(series, func(t *testing.T) {
			t.Parallel()
			l, b := openLab(t, series), &boot{dir: t.TempDir()}
			probe := l.prepared("probe", kmod.StrategyRelink)
			b.run("tryload "+b.add("kbuild.ko", l.module("probe").Bytes()), "ENOENT")
			b.probe("relink.ko", probe.Bytes(), right)
			b.probe("link-time.ko", l.prepared("probe", kmod.StrategyLinkTime).Bytes(), right)

			loadTime := b.add("load-time.ko", l.prepared("probe", kmod.StrategyLoadTime).Bytes())
			b.run("tryload "+loadTime, "ENOENT")
			b.run("tenon kmod load "+loadTime+" square=100 && report", "right gcd=20 root=10 switches=1 nowhere=0")
			b.run("tenon kmod load kbuild.ko 2>/dev/null; echo $?", "1")

			for name, c := range map[string]struct {
				edit
				want string
			}{
				"other-crc.ko":   {edit{"int_sqrt", otherCRC, ""}, withoutExport},
				"only-in-map.ko": {edit{"int_sqrt", "-", ""}, right},
				"absent.ko":      {edit{"nr_context_switches", "", "-"}, "right gcd=12 root=12 switches=-1 nowhere=0"},
			} {
				b.probe(name, must.Get(relink.Relink(probe, l.variant(t, c.edit), relink.Options{})).Data, c.want)
			}

			// The guard must tell builds apart by the version alone.
			version := must.Get(l.kernel.Build()).Version
			b.run("tryload "+b.add("rebuilt.ko", patched(probe, version, version[:len(version)-1]+"!").Bytes()), "ENOEXEC")

			library := l.prepared("library", kmod.StrategyRelink)
			b.run("tryload "+b.add("library.ko", must.Get(relink.Relink(library, l.kernel, relink.Options{})).Data)+" && rmmod library && tryload library.ko", "OK\nOK")
			b.run("tryload "+b.add("plain.ko", l.prepared("plain", kmod.StrategyExported).Bytes())+" && echo $(($(cat /sys/module/plain/parameters/value) - threads))", "OK\n0")

			if series == "6.12" { // it unpacks modules itself, and its image is quick to unpack
				packed := must.Get(kmod.ParseModule("probe.ko.xz", must.Get(unpack.Pack(kmod.XZ, probe.Bytes()))))
				b.probe("signed.ko.xz", must.Get(relink.Relink(packed, l.kernel, relink.Options{Key: must.Get(relink.ReadKey(newKey(t, "rsa:2048")))})).Data, right)
				b.add("boot/vmlinuz-"+l.Release, must.Get(os.ReadFile(l.Image())))
				b.run("mv boot /; mkdir -p /lib/modules/"+l.Release+"; tenon kmod load "+loadTime+" && ls /sys/module/probe/sections/.init.text.tenon && report",
					"/sys/module/probe/sections/.init.text.tenon\n"+right)
			}
			b.finish(t, l.Kernel)
		})
	}
}

func TestOnAnotherBuild(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "eu-strip")
	l, b := openLab(t, "6.1"), &boot{dir: t.TempDir()}
	older, _ := testkernel.Pair(t)
	k := open(older.Root, older.Release)
	probe := l.prepared("probe", kmod.StrategyRelink)
	if must.Get(k.Export("module_layout")).CRC != probe.Layout().CRC {
		t.Skip("the archive has no two builds that share any module")
	}
	relinked := func(m *kmod.Module) []byte { return must.Get(relink.Relink(m, k, relink.Options{})).Data }

	for _, m := range []*kmod.Module{probe, l.prepared("library", kmod.StrategyRelink)} {
		v := must.Get(k.Check([]*kmod.Module{m}, kmod.Options{}))[0]
		if len(v.Problems) != 1 || v.Problems[0].Kind != "bound-elsewhere" {
			t.Errorf("%s on the wrong build: %+v", m.Name, v.Problems)
		}
		b.run("tryload "+b.add("wrong-"+m.Name+".ko", m.Bytes()), string(v.Errno))
		b.run("dmesg | grep -c '"+m.Name+": bound to the addresses of Linux "+l.Release+"'", "1")
	}
	b.probe("relinked.ko", relinked(probe), right)
	b.probe("openss7.ko", relinked(l.fromOpenSS7(t)), right)

	// Packagers strip modules after they are prepared, which renumbers everything.
	nulled := must.Get(relink.Relink(probe, l.variant(t, edit{"int_sqrt", otherCRC, ""}), relink.Options{})).Module
	b.probe("strip.ko", relinked(through(t, nulled, "strip", "--strip-unneeded")), right)
	b.probe("eu-strip.ko", relinked(through(t, nulled, "eu-strip", "--remove-comment", "-f", t.TempDir()+"/debug")), right)

	b.run("tenon kmod load wrong-probe.ko && report", right)
	b.run("tenon kmod load "+b.add("link-time.ko", l.prepared("probe", kmod.StrategyLinkTime).Bytes())+" 2>&1 | grep -c 'strategy is link-time'", "1")

	// The example, as its Makefile builds it.
	example := t.TempDir()
	must.Do(os.CopyFS(example, os.DirFS(testenv.Root()+"/examples/kbuild")))
	testenv.Run(t, "make", "-C", example, "TENON="+command(), "KERNEL="+l.Image(), "KDIR="+must.Get(l.Headers()), "CONFIG_DEBUG_INFO_BTF_MODULES=")
	census := b.add("census.ko", relinked(must.Get(kmod.OpenModule(example+"/prepared/census.ko"))))
	b.run("tryload "+census+` && dmesg | grep -c "census: [0-9]* processes, [0-9]* by CPU, at most $threads"`, "OK\n1")
	b.finish(t, older)
}
