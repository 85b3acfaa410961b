package test

import (
	"path/filepath"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestDebianSharedObjects(t *testing.T) {
	for name, source := range map[string]func(string) tenon.Source{
		"file":   tenon.File,
		"memory": func(path string) tenon.Source { return tenon.Bytes(filepath.Base(path), testenv.Read(t, path)) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoader(t)
			z := must.Get(l.LoadSources(source(ownCopy(t, "libz.so.1"))))
			plain := []byte(strings.Repeat("tenon ", 999))
			packed := make([]byte, 999)
			again := make([]byte, 9999)
			packedSize, size := uint(len(packed)), uint(len(again))
			type codec = func([]byte, *uint, []byte, uint) int32
			equal(t, bind[codec](t, z, "compress")(packed, &packedSize, plain, uint(len(plain))), 0)
			equal(t, bind[codec](t, z, "uncompress")(again, &size, packed, packedSize), 0)
			equal(t, string(again[:size]), string(plain))

			sqlite := must.Get(l.LoadSources(source(ownCopy(t, "libsqlite3.so.0"))))
			var db uintptr
			var got string
			row := must.Get(l.Callback(func(_ uintptr, _ int32, values **byte) int32 { got = cText(*values); return 0 }))
			equal(t, bind[func(string, *uintptr) int32](t, sqlite, "sqlite3_open")(":memory:", &db), 0)
			bind[func(uintptr, string, uintptr, uintptr, uintptr)](t, sqlite, "sqlite3_exec")(db, "select pow(2, 10)", row, 0, 0)
			bind[func(uintptr)](t, sqlite, "sqlite3_close")(db)
			equal(t, got, "1024.0")
			equal(t, len(l.Modules()), 2) // libm and libc are the host's
			equal(t, l.Find("libsqlite3.so.0"), sqlite)
			must.Do(sqlite.Unload())
		})
	}
}

func TestBundle(t *testing.T) {
	paths, j := testenv.Bundle(t, testenv.This()), newJournal(t)
	first := must.Get(j.Load(paths...))
	j.says(t, testenv.BundleStarts)
	fails(t, j.Find("log.so").Unload(), tenon.ErrInUse, "used by")
	must.Do(first.Unload())
	j.says(t, testenv.BundleStops)
	j.holds(t, "")

	// Here the writable segment starts on the code's page.
	crowded := testenv.BundleModule(t, testenv.This(), "crowded", "-DUNALIGNED", `int n = 1; void KModuleMain(void) { n++; }`)
	fails(t, errorOf(j.Load(crowded)), nil, "both writable and executable")
}
