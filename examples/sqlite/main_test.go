package main

import (
	"path/filepath"
	"runtime"
	"testing"

	"tenon/internal/testenv"
)

func TestQueryWithoutCgo(t *testing.T) {
	program := filepath.Join(t.TempDir(), "sqlite")
	if err := testenv.Build("./examples/sqlite", runtime.GOARCH, program); err != nil {
		t.Fatal(err)
	}
	got := testenv.Run(t, program, testenv.Library(t, "libsqlite3.a"), "select 6 * 7, upper('tenon') union select 1, 'a'")
	if want := "1|a\n42|TENON\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
