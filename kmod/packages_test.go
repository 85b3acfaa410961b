//go:build linux

package kmod_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

// standIns lays out some of a Debian kernel's files as Ubuntu and Red Hat pack theirs.
const standIns = `cd "$1"; root=$2 r=$3 symvers=$4; m=lib/modules/$r
put() { mkdir -p "$(dirname "$2")"; cp -r "$1" "$2"; }
deb() {
	mkdir -p $1/DEBIAN ubuntu
	printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: none\nDescription: none\n' \
		$1 $2 >$1/DEBIAN/control
	dpkg-deb -Zzstd -z1 --root-owner-group -b $1 ubuntu/$1.deb
}
put $root/boot/vmlinuz-$r linux-image/boot/vmlinuz-$r
put $root/boot/config-$r linux-modules/boot/config-$r
put $root/$m/modules.builtin linux-modules/$m/modules.builtin
put $root/$m/kernel/net/ipv4 linux-modules/$m/kernel/net/ipv4
put $root/$m/kernel/fs/fuse linux-modules-extra/$m/kernel/fs/fuse
deb linux-image 1.1+1; deb linux-modules 1.1; deb linux-modules-extra 1.1

put $root/boot/vmlinuz-$r el/$m/vmlinuz
put $root/boot/config-$r el/$m/config
cp -r linux-modules/lib linux-modules-extra/lib el
gzip -1 <$symvers >el/$m/symvers.gz
find el -name '*.ko' | xargs xz -0 --check=crc32
cat >kernel.spec <<END
Name: kernel
Version: 1
Release: 1
Summary: none
License: GPL
AutoReqProv: no
%description
%install
cp -r $PWD/el/lib %{buildroot}
$(for p in core modules-core modules; do
	printf '%%package %s\nSummary: none\nAutoReqProv: no\n%%description %s\n' $p $p
done)
%files
%files core
/$m/vmlinuz
/$m/config
/$m/symvers.gz
/$m/modules.builtin
%ghost /boot/vmlinuz-$r
%files modules-core
/$m/kernel/net
%files modules
/$m/kernel/fs
END
rpmbuild --quiet -bb -D "_topdir $PWD" -D "_tmppath $PWD" -D "_rpmdir $PWD/redhat" -D '_binary_payload w1.zstdio' \
	-D '__os_install_post %{nil}' -D '_build_id_links none' kernel.spec`

// gate returns the answers, and all that the verdicts say but for the kernels' names.
func gate(t *testing.T, kernels, modules []string, options kmod.GateOptions) (answers, all string) {
	t.Helper()
	matrix := must.Get(must.Get(kmod.OpenRoot("/")).Gate(kernels, modules, options))
	for _, k := range matrix.Kernels {
		for _, v := range k.Verdicts {
			v.Kernel = ""
			answers += v.Answer() + " "
			all += string(must.Get(json.Marshal(v))) + "\n"
		}
	}
	return strings.TrimSpace(answers), all
}

func TestSplitPackagesAnswerAsTheInstalledKernel(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "rpmbuild", "xz")
	k, dir := testkernel.Get(t, "6.1"), t.TempDir()
	testenv.Run(t, "sh", "-ec", standIns, "sh", dir, k.Root, k.Release, must.Get(k.Symvers()))
	modules := []string{k.Modules() + "/kernel/net/ipv4/ip_gre.ko", k.Modules() + "/kernel/fs/fuse/cuse.ko"}
	_, want := gate(t, []string{k.Modules()}, modules, kmod.GateOptions{})
	for _, pattern := range []string{"/ubuntu/*.deb", "/redhat/*/kernel-[cm]*.rpm"} {
		parts, folder := must.Get(filepath.Glob(dir+pattern)), dir+pattern[:7]
		for _, names := range [][]string{parts, {folder}} {
			if answers, all := gate(t, names, modules, kmod.GateOptions{}); answers != "loads loads" || all != want {
				t.Errorf("%s gives\n%s\nand the installed kernel\n%s", names, all, want)
			}
		}
	}
	blacklist := kmod.GateOptions{Options: kmod.Options{Cmdline: "module_blacklist=gre"}}
	_, want = gate(t, []string{k.Modules()}, modules, blacklist)
	answers, all := gate(t, []string{dir + "/redhat"}, modules, blacklist)
	if answers != "ENOENT loads" || all != want {
		t.Errorf("with a blacklist, the packages give\n%s\nand the installed kernel\n%s", all, want)
	}
	for _, fuse := range []string{"/ubuntu/linux-modules-extra.deb", "/redhat/x86_64/kernel-modules-1-1.x86_64.rpm"} {
		must.Do(os.Remove(dir + fuse))
		if answers, all := gate(t, []string{dir + fuse[:7]}, modules, kmod.GateOptions{}); answers != "loads ENOENT" {
			t.Errorf("without %s: %s", fuse, all)
		}
	}
	// Those RPMs serve as a driver's too.
	driver := []string{dir + "/redhat/x86_64/kernel-modules-core-1-1.x86_64.rpm"}
	answers, all = gate(t, []string{k.Modules()}, driver, kmod.GateOptions{Any: true})
	if strings.Count(answers, "loads") < 20 || strings.Contains(all, `"fits":false`) {
		t.Errorf("the kernel's own modules, from an RPM: %s", answers)
	}
}

// cacheState names each entry, and changes if one is written again.
func cacheState(dir string) (state string) {
	for _, entry := range must.Get(filepath.Glob(dir + "/tenon/*/*")) {
		if filepath.Base(filepath.Dir(entry)) != "hashes" { // those wait until a file is two seconds old
			state += fmt.Sprintln(entry, must.Get(os.Stat(entry)).ModTime())
		}
	}
	return state
}

func TestCachedPackagesGiveTheSameVerdicts(t *testing.T) {
	older, newer := testkernel.Pair(t)
	// One kernel has its headers and is only gleaned. The other is read whole.
	kernels := []string{must.Get(older.Deb()), must.Get(testkernel.Deb("linux-headers-" + older.Release)),
		must.Get(newer.Deb())}
	var modules []string
	for _, path := range []string{"net/ipv4/ip_gre.ko", "lib/crc7.ko", "drivers/md/dm-bufio.ko"} {
		modules = append(modules, newer.Modules()+"/kernel/"+path)
	}
	_, want := gate(t, []string{older.Modules(), newer.Modules()}, modules, kmod.GateOptions{})
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	check := func(when string) {
		if _, all := gate(t, kernels, modules, kmod.GateOptions{}); all != want {
			t.Errorf("%s, the packages give\n%s\nand the installed kernels\n%s", when, all, want)
		}
	}
	var cold sync.WaitGroup
	for range 2 {
		cold.Go(func() { check("cold, and twice at once") })
	}
	cold.Wait()
	before := cacheState(cache)
	check("warm")
	if cacheState(cache) != before {
		t.Error("a repeated run derived something again")
	}
	for i, entry := range must.Get(filepath.Glob(cache + "/tenon/*/*")) {
		content := testenv.Read(t, entry)
		content[len(content)/2] ^= 1
		must.Do(os.WriteFile(entry, content[:len(content)>>(i%2)], 0o600))
	}
	check("with every entry damaged")
}

func TestDamagedPackageIsReported(t *testing.T) {
	t.Parallel()
	k := testkernel.Get(t, "6.1")
	content := testenv.Read(t, must.Get(k.Deb()))
	content[5<<20] ^= 1 // in the image, which the headers make do without
	kernels := []string{testenv.Write(t, "image.deb", content),
		must.Get(testkernel.Deb("linux-headers-" + k.Release)), k.Modules()}
	for range 2 {
		answers, all := gate(t, kernels, []string{k.Modules() + "/kernel/lib/crc7.ko"}, kmod.GateOptions{})
		if answers != "cannot tell loads" || !strings.Contains(all, "image.deb") {
			t.Error(all)
		}
	}
}

func TestTreeIsCachedUntilAModuleChanges(t *testing.T) {
	k, root, cache := testkernel.Get(t, "6.1"), t.TempDir(), t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	module := root + "/lib/modules/" + k.Release + "/kernel/crc.ko"
	must.Do(os.MkdirAll(filepath.Dir(module), 0o755))
	testenv.Run(t, "cp", "-r", k.Root+"/boot", root)
	content := testenv.Read(t, k.Modules()+"/kernel/lib/crc7.ko")
	for _, symbol := range []string{"crc7_be", "crc9_be"} {
		// The size, the inode and the time of modification all stay.
		must.Do(os.WriteFile(module, damaged(content, replace("__ksymtab_strings", "crc7_be\x00", symbol)), 0o644))
		must.Do(os.Chtimes(module, time.Time{}, time.Unix(1e9, 0)))
		for _, wait := range []time.Duration{0, 2100 * time.Millisecond, 0} {
			time.Sleep(wait)
			exports, _, err := openKernel(root, k.Release).Exports()
			if listed := fmt.Sprint(exports); err != nil || !strings.Contains(listed, "{"+symbol+" crc7 ") {
				t.Fatalf("%s is not exported: %v", symbol, err)
			}
		}
	}
	if entries := must.Get(filepath.Glob(cache + "/tenon/trees/*")); len(entries) != 2 {
		t.Errorf("the tree's two states left %d entries", len(entries))
	}
}

func TestImageThatOnlyRootCanRead(t *testing.T) {
	t.Parallel()
	k, dir := testkernel.Get(t, "6.1"), t.TempDir()
	must.Do(os.Chmod(filepath.Dir(dir), 0o755))
	must.Do(testenv.Build("./cmd/tenon", "amd64", dir+"/tenon"))
	image, modules := dir+"/boot/vmlinuz-"+k.Release, dir+"/lib/modules/"+k.Release
	testenv.Run(t, "sh", "-ec", `mkdir -p "$2/kernel" "$2/build"; cp -r "$3/boot" "$1"
		cp "$4/kernel/lib/crc7.ko" "$2/kernel"; cp "$5" "$2/build"; chmod -R a+rX "$1"`,
		"sh", dir, modules, k.Root, k.Modules(), must.Get(k.Symvers()))
	must.Do(os.Chmod(image, 0))
	check := func(status string, args ...string) {
		t.Helper()
		args = append([]string{"kmod", "check", "--root", dir, modules + "/kernel"}, args...)
		cmd := exec.Command(dir+"/tenon", args...)
		if os.Getuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		cmd.Dir = dir
		got := must.Get(testenv.Observe(cmd))
		if got.Status != status || !strings.Contains(got.Stderr, image+": permission denied") {
			t.Errorf("%s: %+v", args, got)
		}
	}
	check(testenv.Success)
	check(testenv.Success, "-k", image)
	check("exit status 2", "--strict")
	must.Do(os.RemoveAll(modules + "/build"))
	check("exit status 2")
}
