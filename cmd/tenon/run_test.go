package main

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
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
					want := testenv.Try(t, object+".linked")
					got := testenv.Try(t, binary, "run", object, library)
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
		{"as-program", "-D_GNU_SOURCE", "self.c"},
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
			path := filepath.Join(dir, name)
			driver := strings.Fields(machine.Compiler("gcc " + program.flags))
			objects = append(objects, path+".o")
			testenv.Run(t, driver[0], append(driver[1:], "-c", "-o", path+".o", path)...)
		}
		linked := filepath.Join(dir, "linked")
		testenv.Run(t, machine.Compiler("g++"), append(objects, "-rdynamic", "-o", linked)...)
		want := machine.Try(t, linked)
		got := runWithEmulatorKnown(t, tenon, objects)
		if got != want || want.Stdout == "" {
			t.Errorf("%+v: tenon run gave %+v\nlinked, it gives %+v", program, got, want)
		}
	}
}

func TestScriptProgramsOnI386(t *testing.T) {
	t.Parallel()
	machine := testenv.I386
	tenon := machine.Build(t, "./cmd/tenon")
	for _, program := range [][3]string{
		{"cxx/as-program", "self.c", "-D_GNU_SOURCE"}, {"cxx/big-tls", "tls.c", "-DSIZE=100000 -DALIGN=64"},
		{"cxx/big-tls", "tls.c", "-DSIZE=9 -DALIGN=4 -fPIC -mtls-dialect=gnu2"}, {"cxx/nested", "main.c", ""},
	} {
		archive := must.Get(txtar.ParseFile("testdata/script/" + program[0] + ".txtar"))
		file := archive.Files[slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == program[1] })]
		object := testenv.Compile(t, machine.Compiler("gcc "+program[2]), file.Name, string(file.Data))
		testenv.Run(t, "gcc", "-m32", "-rdynamic", "-o", object+".linked", object)
		want := machine.Try(t, object+".linked")
		got := machine.Try(t, tenon, "run", object)
		if got != want || want.Stdout == "" {
			t.Errorf("%v: tenon run gave %+v\nlinked, it gives %+v", program, got, want)
		}
	}
}

// runWithEmulatorKnown runs an arm64 tenon in namespaces of its own, in which the kernel
// starts qemu for arm64 executables, as it does once qemu-user-binfmt is installed.
func runWithEmulatorKnown(t *testing.T, tenon string, objects []string) testenv.Outcome {
	t.Helper()
	const register = `mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
		printf '%s' ':arm64:M:18:\xb7\x00::'"$(command -v qemu-aarch64):" >/proc/sys/fs/binfmt_misc/register &&
		QEMU_LD_PREFIX=/usr/aarch64-linux-gnu exec "$@"`
	inside := []string{"--user", "--map-root-user", "--mount", "sh", "-c", register, "sh"}
	if output, err := exec.Command("unshare", append(inside, "true")...).CombinedOutput(); err != nil {
		t.Skipf("binfmt_misc in a user namespace needs Linux 6.7: %s", output)
	}
	return testenv.Try(t, "unshare", slices.Concat(inside, []string{tenon, "run"}, objects)...)
}

// Where the kernel cannot start the executable, the objects run inside the emulator's process.
func TestRunUnderAnEmulatorThatTheKernelDoesNotKnow(t *testing.T) {
	t.Parallel()
	machine := testenv.ARM64
	const source = "#include <stdio.h>\n__thread int n = 7;\nint main(void) { printf(\"%d\", n); }"
	object := testenv.Compile(t, machine.Compiler("gcc"), "main.c", source)
	got := machine.Try(t, machine.Build(t, "./cmd/tenon"), "run", object)
	if want := (testenv.Outcome{Stdout: "7", Status: testenv.Success}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
