package object_test

import (
	"debug/elf"
	"slices"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
)

func TestDynamicAgreesWithDebugELF(t *testing.T) {
	for _, name := range []string{"libz.so.1", "libsqlite3.so.0", "libc.so.6", "libstdc++.so.6"} {
		path := testenv.Library(t, name)
		want, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer want.Close()
		f, _ := object.Parse(name, testenv.Read(t, path))
		d, err := f.Dynamic()
		if err != nil {
			t.Fatal(err)
		}
		needed, _ := want.ImportedLibraries()
		symbols, _ := want.DynamicSymbols()
		if d.Soname != name || !slices.Equal(d.Needed, needed) || d.Symbols.Len() != len(symbols)+1 {
			t.Fatalf("%s: got %s, %v and %d symbols; want %v and %d", name, d.Soname, d.Needed, d.Symbols.Len(), needed, len(symbols)+1)
		}
		for i, w := range symbols {
			got := d.Symbols.Name(d.Symbols.At(i + 1))
			if w.Section != elf.SHN_UNDEF && !slices.Contains(slices.Collect(d.Named(got)), i+1) {
				t.Fatalf("%s: the hash table lacks %s", name, got)
			}
			if version, isDefault := d.Version(i + 1); got != w.Name || version != w.Version || isDefault == w.VersionIndex.IsHidden() {
				t.Fatalf("%s: got %s, %s, %v; want %+v", name, got, version, isDefault, w)
			}
		}
	}
}
