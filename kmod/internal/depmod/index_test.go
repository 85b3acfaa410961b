package depmod_test

import (
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/depmod"
)

func TestIndexAgreesWithDepmodsText(t *testing.T) {
	dir := testkernel.Get(t, "6.1").Modules()
	index := depmod.Index(testenv.Read(t, filepath.Join(dir, depmod.IndexFile)))
	for line := range strings.Lines(string(testenv.Read(t, filepath.Join(dir, "modules.dep")))) {
		want := strings.Fields(strings.Replace(line, ":", "", 1))
		name, _ := kmod.ModuleName(want[0])
		file, needs := index.Lookup(name)
		if file != want[0] || strings.Join(needs, " ") != strings.Join(want[1:], " ") {
			t.Fatalf("got %s %v for %s", file, needs, line)
		}
		if file, _ := index.Lookup(name + "~"); file != "" {
			t.Fatalf("%s~ is %s", name, file)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte("\xb0\x07\xf4\x57\x00\x02\x00\x01\xe0\x00\x00\x0ca\x00bb"+
		"\x40\x00\x00\x14\x00\x00\x00\x01\x00\x00\x00\x00ab.ko:\x00"), "ab")
	f.Fuzz(func(_ *testing.T, data []byte, name string) { depmod.Index(data).Lookup(name) })
}
