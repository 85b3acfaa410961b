//go:build linux && amd64

package bind

import (
	"os"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestBadInput(t *testing.T) {
	t.Parallel()
	m := newModule(t, testenv.AMD64, "")
	for name, content := range map[string]string{
		"a.h": "int f(void);", "a.c": "int f(void) { return 1; }", "broken.h": "int f(void);\nabsent g(void);",
		"needy.c": "int g(void); int f(void) { return g(); }", "broken.c": "int f(void) { return x; }",
		"fixed.c": "int n[9], i; int f(void) { return n[i]; }", "notes.txt": "hello",
		"mine/tenon_linux_amd64.go": "package mine",
	} {
		m.write(name, content)
	}
	m.compile("gcc -O2 -fno-pic -c fixed.c")
	m.compile("gcc -shared -o unnamed.so a.c")
	m.compile("gcc -shared -fPIC -o needy.so needy.c")
	m.compile("gcc -c a.c")
	m.write("cut.o", m.read("a.o")[:200])
	for args, want := range map[string]string{
		"broken.h a.c":               "broken.h:2:1: error: unknown type name 'absent'",
		"absent.h a.c":               "absent.h: No such file",
		"a.h broken.c":               "'x' undeclared",
		"a.h":                        "no library defines f",
		"a.h needy.c":                "g  needed by f",
		"a.h needy.so":               "needy.so: 1 undefined symbol",
		"a.h a.c a.o":                "1 duplicate symbol",
		"a.h fixed.o":                "recompile with -fPIC",
		"a.h notes.txt":              "notes.txt: ",
		"a.h cut.o":                  "cut.o: ",
		"a.h absent.a":               "absent.a",
		"a.c":                        "no input is a header",
		"a.h -l absent":              "there is no libabsent.so or libabsent.a",
		"a.h --pkg-config absent":    "absent was not found",
		"a.h a.o --goarch arm64":     "a.o: built for x86-64, expected aarch64",
		"a.h --goarch arm64 --cc cc": "the output of cc: built for x86-64, expected aarch64",
		"a.h a.c --goarch mips":      "amd64 or arm64",
		"a.h a.c --cc absent":        "takes a C compiler, which --cc can name",
		"a.h a.c --only g":           "nothing that matches g",
		"a.h a.c --only (":           "--only: error parsing regexp",
		"a.h a.c --short g":          "no function to mark as short",
		"a.h a.c --package a-b":      "cannot be the name of a Go package",
		"a.h unnamed.so --embed":     "has no soname",
		"a.h a.c -o mine":            "was not made by tenon bind",
	} {
		got := m.try(command, append([]string{"bind", "-o", "out"}, strings.Fields(args)...)...)
		if got.Status != "exit status 2" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: expected %q, got %+v", args, want, got)
		}
	}
	if _, err := os.Stat(m.path("out")); err == nil || m.read("mine/tenon_linux_amd64.go") != "package mine" {
		t.Error("a failure wrote something")
	}
}

func TestSameInputGivesSameBytes(t *testing.T) {
	t.Parallel()
	first := newFeatures(t, testenv.AMD64)
	second := newFeatures(t, testenv.AMD64)
	const mine = "package other\n\nfunc Mine() {}\n"
	for _, m := range []module{first, second, second} {
		m.write("features/mine.go", mine)
		contains(t, m.bindFeatures(), "\npackage other\n")
	}
	entries := must.Get(os.ReadDir(second.path("features")))
	for _, entry := range entries {
		if name := "features/" + entry.Name(); first.read(name) != second.read(name) {
			t.Errorf("%s differs", name)
		}
	}
	if len(entries) != 4 || second.read("features/mine.go") != mine {
		t.Errorf("the folder has %v", entries)
	}
}

func TestOnlyKeepsNamesAndConstants(t *testing.T) {
	t.Parallel()
	m := newFeatures(t, testenv.AMD64)
	source := m.bind("few", "--only=^(bessel_j0|year_of)$", "csrc/features.h", "libfeatures.a")
	contains(t, source, "func Bessel_j0(", "type Tm struct", "NEGATIVE", "opens libc.so.6")
	for _, name := range []string{"Letters", "type Shape", "CLOCKS_PER_SEC", "libshared"} {
		if strings.Contains(source, name) {
			t.Errorf("%s is there", name)
		}
	}
	m.build("vet", "./few")
}
