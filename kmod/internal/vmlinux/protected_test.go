package vmlinux

import (
	"slices"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// The tables are declared as in Android's sources.
func TestProtectionFromItsTables(t *testing.T) {
	for _, source := range []string{
		`const char gki_unprotected_symbols[][14] = {"a", "thirteen_long", "z"};
		 const char gki_protected_exports_symbols[][13] = {"rfkill_alloc"};`,
		`const char *const permitted_symbol_imports[] = {"a", "thirteen_long", "z"};
		 const char *const protected_symbol_exports[] = {"rfkill_alloc"};
		 const long permitted_symbol_imports_count = 3, protected_symbol_exports_count = 1;`,
	} {
		program := t.TempDir() + "/vmlinux"
		testenv.Run(t, "gcc", "-static", "-nostdlib", "-o", program,
			testenv.Write(t, "tables.c", []byte(source+"const int _start = 1;")))
		p := vmlinux{must.Get(object.Parse("vmlinux", testenv.Read(t, program)))}.protection()
		if !slices.Equal(p.Permitted, []string{"a", "thirteen_long", "z"}) ||
			!slices.Equal(p.Protected, []string{"rfkill_alloc"}) {
			t.Errorf("%s: %q", source, p)
		}
	}
}
