package main

import (
	"path/filepath"
	"testing"

	"tenon/internal/testenv"
)

func TestDebianArchivesBehaveAsWhenLinked(t *testing.T) {
	for program, archive := range map[string]string{
		"sqlite": "libsqlite3.a", "lua": "liblua5.4.a", "z": "libz.a", "zstd": "libzstd.a", "crypto": "libcrypto.a",
	} {
		source := string(testenv.Read(t, filepath.Join(testenv.Root(), "testdata/programs", program+".c")))
		for _, compiler := range []string{"gcc", "clang-19"} {
			for _, flags := range []string{" -O0 -fPIE", " -O2 -fPIE", " -O0 -fPIC", " -O2 -fPIC"} {
				t.Run(program+"/"+compiler+flags, func(t *testing.T) {
					t.Parallel()
					library := testenv.Library(t, archive)
					object := testenv.Compile(t, compiler+flags, program+".c", source)
					testenv.Run(t, "gcc", "-o", object+".linked", object, library, "-lm")
					want, got := testenv.Try(t, object+".linked"), testenv.Try(t, binary, "run", object, library)
					if got != want || want.Stdout == "" {
						t.Errorf("tenon run gave %+v\nlinked, it gives %+v", got, want)
					}
				})
			}
		}
	}
}
