package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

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

// TestScriptProgramsOnARM64 takes C++, thread-local and process programs from the
// scripts, and compares them with linked ones under qemu-user.
func TestScriptProgramsOnARM64(t *testing.T) {
	t.Parallel()
	machine := testenv.ARM64
	tenon := machine.Build(t, "./cmd/tenon")
	for _, program := range []struct{ script, flags, files string }{
		{"exceptions", "-fexceptions", "main.cc other.cc through.c"},
		{"exceptions", "-fexceptions -O2 -fPIC", "main.cc other.cc through.c"},
		{"allocators", "", "new.cc"},
		{"big-tls", "-DSIZE=1000 -DALIGN=16", "tls.c"},
		{"big-tls", "-DSIZE=4000000 -DALIGN=4096 -fPIC", "tls.c"},
		{"nested", "", "main.c"},
	} {
		archive, err := txtar.ParseFile("testdata/script/cxx/" + program.script + ".txtar")
		dir := t.TempDir()
		if err == nil {
			err = txtar.Write(archive, dir)
		}
		if err != nil {
			t.Fatal(err)
		}
		var objects []string
		for name := range strings.FieldsSeq(program.files) {
			path, driver := filepath.Join(dir, name), strings.Fields(machine.Compiler("gcc "+program.flags))
			objects = append(objects, path+".o")
			testenv.Run(t, driver[0], append(driver[1:], "-c", "-o", path+".o", path)...)
		}
		linked := filepath.Join(dir, "linked")
		testenv.Run(t, machine.Compiler("g++"), append(objects, "-o", linked)...)
		want, got := machine.Try(t, linked), machine.Try(t, tenon, append([]string{"run"}, objects...)...)
		if got != want || want.Stdout == "" {
			t.Errorf("%+v: tenon run gave %+v\nlinked, it gives %+v", program, got, want)
		}
	}
}
