//go:build linux

package weak_test

import (
	"os"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod/weak"
)

// withDracut gives kernel 6.5 an initramfs and a stand-in for dracut, which logs its
// calls and packs microcode, then the modules named disk*.
func (s system) withDracut() weak.Options {
	testenv.Need(s, "cpio", "gzip")
	s.write("/dracut", `#!/bin/sh -e
cd "$(dirname "$0")"
echo "$1 $3" >>calls
mkdir -p "made/$3"
for link in $(find "lib/modules/$3/weak-updates" -name 'disk*'); do cp ".$(readlink "$link")" "made/$3"; done
echo dracut | cpio --quiet -o -H newc >"$2"
find made | cpio --quiet -o -H newc | gzip >>"$2"
rm -r made
`)
	testenv.Run(s, s.host("/dracut"), "-f", s.host("/boot/initramfs-6.5.img"), "6.5")
	must.Do(os.Chmod(s.host("/boot/initramfs-6.5.img"), 0o600))
	s.write("/calls", "")
	return weak.Options{Initramfs: weak.InitramfsOptions{Dracut: s.host("/dracut")}}
}

func TestInitramfs(t *testing.T) {
	s := newSystem(t, "6.4", "6.5")
	s.module("6.1/extra/disk.ko")
	s.updateAll()
	options := s.withDracut()
	expect := func(what string, options weak.Options, calls int, replaced bool) {
		t.Helper()
		s.write("/calls", "")
		before := s.read("/boot/initramfs-6.5.img")
		k := s.update(options).Kernels[1]
		if got := s.read("/calls"); k.InitramfsErr != nil || got != strings.Repeat("-f 6.5\n", calls) {
			t.Errorf("%s: dracut was called as %q; %v", what, got, k.InitramfsErr)
		}
		if changed := s.read("/boot/initramfs-6.5.img") != before; changed != replaced || replaced != (k.Initramfs != "") {
			t.Errorf("%s: changed is %v, and %q is reported", what, changed, k.Initramfs)
		}
	}
	s.module("6.1/extra/sound.ko")
	expect("a module that is not inside", options, 0, false)
	s.module("6.1/extra/disk.ko", "int version = 2;")
	expect("a new file behind a link", options, 1, true)
	if mode := must.Get(os.Stat(s.host("/boot/initramfs-6.5.img"))).Mode(); mode != 0o600 {
		t.Errorf("the image's mode became %v", mode)
	}

	always, skip := options, options
	always.Initramfs.Always, skip.Initramfs.Skip = true, true
	s.module("6.1/extra/video.ko")
	expect("the same modules", always, 1, false)
	s.module("6.1/extra/disk2.ko")
	expect("a new module that belongs inside", always, 1, true)
	s.remove("6.1/extra/disk2.ko")
	expect("skipped", skip, 0, false)
	expect("after skipping", options, 1, true)

	s.module("6.1/extra/disk.ko", "int version = 3;")
	good := s.read("/boot/initramfs-6.5.img")
	s.write("/failing", "#!/bin/sh\necho half >$2; echo no space; exit 1")
	s.write("/cutting", "#!/bin/sh\n"+s.host("/dracut")+` "$@"; truncate -s -40 $2`)
	for dracut, want := range map[string]string{"": "inside the root", s.host("/failing"): "no space", s.host("/cutting"): "cannot be read"} {
		k := must.Get(weak.Update(s.root, weak.Options{Initramfs: weak.InitramfsOptions{Dracut: dracut}})).Kernels[1]
		if k.Err != nil || k.InitramfsErr == nil || !strings.Contains(k.InitramfsErr.Error(), want) || s.read("/boot/initramfs-6.5.img") != good {
			t.Errorf("with %q: %v, %v", dracut, k.Err, k.InitramfsErr)
		}
	}
	expect("after failures", options, 1, true)
	if files := must.Get(os.ReadDir(s.host("/boot"))); len(files) != 5 {
		t.Errorf("/boot has %v", files)
	}
}

func image(t testing.TB, compressor string) []byte {
	testenv.Need(t, "cpio", strings.Fields(compressor)[0])
	return []byte(testenv.Run(t, "sh", "-ec", `cd "$0"; mkdir modprobe.d; echo 1 >a.ko; echo 2 >b.ko.xz; echo 3 >modprobe.d/c.conf; echo 4 >d.ko; echo 5 >init
		echo a.ko | cpio --quiet -o -H newc; find . | cpio --quiet -o -H newc | `+compressor, t.TempDir()))
}

func TestInitramfsFormats(t *testing.T) {
	for _, compressor := range []string{"cat", "gzip", "xz --check=crc32", "zstd", "lz4 -l", "bzip2"} {
		if n, err := weak.ReadImage(image(t, compressor)); n != 4 || err != nil {
			t.Errorf("%s: %d files, %v", compressor, n, err)
		}
	}
}

func FuzzInitramfs(f *testing.F) {
	f.Add(image(f, "cat"))
	f.Add(image(f, "gzip"))
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = weak.ReadImage(data) })
}
