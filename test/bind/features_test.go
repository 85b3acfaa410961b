//go:build linux && amd64

package bind

import (
	"os"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func newFeatures(t *testing.T, machine testenv.Machine) module {
	m := newModule(t, machine, "features")
	must.Do(os.Mkdir(m.path("lib"), 0o755))
	m.compile("gcc -O2 -fPIE -ffunction-sections -c csrc/features.c")
	m.compile("g++ -O2 -fPIE -ffunction-sections -g -c csrc/objects.cc")
	m.compile("gcc -O2 -fPIC -shared -Wl,-soname,libshared.so.1,--version-script=csrc/shared.map " +
		"-o lib/libshared.so.1 csrc/shared.c")
	m.run("ar", "rcs", "libfeatures.a", "features.o", "objects.o")
	return m
}

func (m module) bindFeatures(flags ...string) string {
	m.Helper()
	return m.bind("features", append(flags, "--short=^(triple|letters|or_null|turn|many|describe)$",
		"csrc/features.h", "libfeatures.a", "csrc/portable.c", "lib/libshared.so.1")...)
}

func TestFeatures(t *testing.T) {
	for _, machine := range []testenv.Machine{testenv.AMD64, testenv.ARM64} {
		t.Run(machine.GOARCH, func(t *testing.T) {
			t.Parallel()
			m := newFeatures(t, machine)
			source := m.bindFeatures()
			m.compareWithC(source, []string{"csrc/features.h"})
			m.build("vet", "./features")
			m.test()
			if got := m.start("tests", "greet").Stdout; got != "hello ff and more" {
				t.Errorf("C++ and C printed %q", got)
			}
			crash := m.start("tests", "crash").Stderr
			contains(t, crash, "tenon: segmentation fault at crash+0x", " in features, address 0x0")
			if strings.Contains(m.read("features/tenon_linux_"+machine.GOARCH+".syso"), "unreached_function") {
				t.Error("the image has a function that nothing reaches")
			}
			checkOmissions(t, source)
		})
	}
}

func checkOmissions(t *testing.T, source string) {
	for reason, names := range map[string]string{
		"Go has no type for long double":                          "precise struct shape.exact",
		"Go has no type for va_list":                              "describe_list",
		"only C can allocate it aligned to 16 bytes":              "struct shape",
		"compilers disagree on how to pass its packed struct":     "dispute",
		"it has no prototype":                                     "unprototyped",
		"it is a macro that is not a constant":                    "A_TYPE BLOCK OPEN RUNS WHEN WHERE",
		"it is a macro with parameters, which have no types":      "twice",
		"it is thread-local, and goroutines move between threads": "per_thread",
		"it needs never_defined, which no library defines":        "needs_the_missing",
		"no library defines it":                                   "never_defined",
	} {
		_, list, _ := strings.Cut(source, "since "+reason+":\n//\n")
		list, _, _ = strings.Cut(list, "\n\n")
		if got := strings.Join(strings.Fields(strings.ReplaceAll(list, "//", "")), " "); got != names {
			t.Errorf("left out since %s: %q, expected %q", reason, got, names)
		}
	}
}

func TestWaysToBuild(t *testing.T) {
	t.Parallel()
	m := newFeatures(t, testenv.AMD64)
	m.bindFeatures()
	contains(t, m.run("go", "doc", "./features", "Letters"), "func Letters(text string) uint64",
		"size_t letters(const char *text);", "Counts the letters.", "The call is short")
	contains(t, m.run("go", "doc", "./features", "Shape"), "// What it is painted.", "Shape) SetDepth(v int32)")
	contains(t, m.run("go", "doc", "./features"), "needs glibc 2.34 or later", "libshared.so.1", "libstdc++.so.6")
	inspected := m.run(command, "inspect", "features/tenon_linux_amd64.syso")
	contains(t, inspected, "shared object", "letters", "versioned@OLD")

	const quick = "-test.skip=Profile"
	m.run("env", "CGO_ENABLED=1", "go", "test", "-c", "-vet=off", "-race", "-ldflags=-linkmode=external", "-o", "tests")
	m.passes("tests", quick)
	m.build("test", "-c", "-vet=off", "-ldflags=-s", "-o", "tests")
	// The program's file is then the system's loader, so the code is copied.
	m.write("indirect", "#!/bin/sh\nexec /lib64/ld-linux-x86-64.so.2 "+m.path("tests")+" \"$@\"\n")
	must.Do(os.Chmod(m.path("indirect"), 0o755))
	m.passes("indirect", quick)

	must.Do(os.Rename(m.path("lib"), m.path("away")))
	got := m.start("tests", "load").Stderr
	const failure = "loading package features: libshared.so.1: cannot open shared object file"
	if !strings.HasPrefix(got, failure) || !strings.Contains(got, "panic: "+failure) {
		t.Errorf("without its library:\n%s", got)
	}

	must.Do(os.Rename(m.path("away"), m.path("lib")))
	m.bindFeatures("--embed", "--cc=clang-19")
	must.Do(os.RemoveAll(m.path("lib")))
	m.test(quick)
}

func TestRust(t *testing.T) {
	t.Parallel()
	m := newModule(t, testenv.AMD64, "rust")
	m.run("rustc", "-O", "-g", "--edition=2021", "--crate-type=staticlib", "-o", "libwork.a", "work.rs")
	m.bind("work", "work.h", "libwork.a")
	size := func(name string) int { return len(m.read(name)) }
	if image, archive := size("work/tenon_linux_amd64.syso"), size("libwork.a"); image > archive/10 {
		t.Errorf("the image has %d bytes of the archive's %d", image, archive)
	}
	m.test()
}

func TestCodeIsMappedFromTheProgram(t *testing.T) {
	t.Parallel()
	m := newModule(t, testenv.AMD64, "mapped")
	// Twice, since a program may have one image in two packages.
	m.bind("one/table", "table.h")
	m.bind("two/table", "table.h")
	m.test()
	m.build("test", "-c", "-vet=off", "-ldflags=-buildmode=pie", "-o", "tests")
	m.passes("tests")
}

// The package in testdata/version1 stays as the first release made it.
func TestOldPackageStillWorks(t *testing.T) {
	t.Parallel()
	newModule(t, testenv.AMD64, "version1").test()
}

func TestImageIsAPlainSharedObject(t *testing.T) {
	t.Parallel()
	m := newModule(t, testenv.AMD64, "")
	m.write("a.h", "int answer(void);")
	m.write("a.c", "static int n; int answer(void) { return n; } __attribute__((constructor)) void f(void) { n = 42; }")
	m.write("main.c", "int answer(void); int main(void) { return answer(); }")
	m.bind("a", "a.h", "a.c")
	m.run("objcopy", "-Obinary", "-j.rodata.tenon", "a/tenon_linux_amd64.syso", "a.so")
	if got := m.try("readelf", "-aW", "a.so"); got.Stderr != "" || !strings.Contains(got.Stdout, "Shared object") {
		t.Errorf("%+v", got)
	}
	m.compile("gcc -o main main.c " + m.path("a.so"))
	if got := m.start("main"); got.Status != "exit status 42" {
		t.Errorf("%+v", got)
	}
}
