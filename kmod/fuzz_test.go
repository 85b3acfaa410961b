package kmod

import (
	"io"
	"os"
	"strings"
	"testing"

	"tenon/internal/symlist"
	"tenon/internal/testenv/must"
	"tenon/kmod/internal/depmod"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/unpack"
)

func FuzzLists(f *testing.F) {
	f.Add("0x1\ta\tvmlinux\tEXPORT_SYMBOL_GPL\tNS\n")
	f.Add("ffffffff81000000 T _stext\n U x\n")
	f.Add("[list]\n  a # b\n")
	f.Add("search a \\\n b\noverride a 6.* b\n")
	f.Add("CONFIG_A=y\n")
	f.Add("070701" + strings.Repeat("00000002", 13) + "a\x00bc\x00\x00")
	dir := f.TempDir()
	must.Do(os.MkdirAll(dir+"/etc/depmod.d", 0o755))
	f.Fuzz(func(t *testing.T, content string) {
		if rows, err := ko.ParseSymvers("f", content); err == nil {
			again, err := ko.ParseSymvers("f", string(ko.AppendSymvers(nil, rows)))
			if err == nil && len(again) != len(rows) {
				t.Errorf("%d rows became %d", len(rows), len(again))
			}
		}
		_, _ = symlist.ParseMap("f", content)
		must.Do(os.WriteFile(dir+"/etc/depmod.d/f.conf", []byte(content), 0o644))
		_, _ = ReadStableABI(dir + "/etc/depmod.d/f.conf")
		_, _ = depmod.ReadOrder(rootfs.Root(dir), "6.1")
		_, _ = NewKernel("", "", content).Config("CONFIG_A")
		skipEntry := func(unpack.CpioEntry, io.Reader) error { return nil }
		_ = unpack.WalkCpio(strings.NewReader(content), skipEntry)
	})
}
