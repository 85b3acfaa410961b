package stubs_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/stubs"
)

const clean = `Module(libm, libm.so.6)
Syscall(getpid)
Function(libm, exp, GLIBC_2.29)
FunctionOrSyscall(libm, open)
`

func TestSpellingsOfOneSpec(t *testing.T) {
	for name, source := range map[string]string{
		"clean":        clean,
		"Windows":      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"returns":      strings.ReplaceAll("#include <a.h>\n// b\n"+clean, "\n", "\r"),
		"one line":     strings.ReplaceAll(clean, "\n", ""),
		"semicolons":   strings.ReplaceAll(clean, ")", ");"),
		"spread":       strings.NewReplacer("(", "\t(\n", ",", "/* , */ ,// )\n", ")", "\u00a0)").Replace(clean),
		"quoted":       strings.ReplaceAll(clean, "exp", `"e\x78p"`),
		"module last":  clean[strings.Index(clean, "Syscall"):] + "Module(libm,libm.so.6)// no newline",
		"later libps4": "PS4" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", "\nPS4"),
		"kernel too":   strings.NewReplacer("l(", "lAndKernelFunction(", "n(", "nAndKernelFunction(").Replace(clean),
		"generated C": "/* Module(a) */ #include <a.h>\n  # define X \\\r\n Module(b) /* and\n Module(c) */\n" +
			clean + "#endif",
	} {
		spec, err := stubs.Parse(name, []byte(source))
		if err != nil {
			t.Error(err)
		} else if got := string(spec.Text()); got != clean {
			t.Errorf("%s reads as\n%s", name, got)
		}
	}
}

func TestSpecErrors(t *testing.T) {
	for _, c := range [][2]string{
		{"Module(a)\n  Function(b, f)", "2:15: f is in the undeclared module b; add Module(b)"},
		{"Module(a)\r\nModule(a)", "2:8: duplicate module a, first declared at s:1:8"},
		{"Module(a) Function(a, f)\nSyscall(f)", "2:9: duplicate function f, first declared at s:1:23"},
		{"/* é\n é */ function(a, f)", "2:7: expected Module, Function, Syscall or FunctionOrSyscall, found 'function'"},
		{"#include <a.h>\n// Module(a)\n", " declares no module and no system call"},
		{"Function(a)", "1:11: expected ',' and a function name, found ')'"},
		{"Function(a, f@V1)", "1:14: expected ')', found '@'"},
		{"Syscall(a, b)", "1:10: expected ')', found ','"},
		{"PS4PS4Module(a)", "1:1: expected Module"},
		{"Module(a) OldVersion(a, f)", "1:26: expected ',' and a version, found ')'"},
		{"Module(a) OldVersion(a, f, V) OldVersion(a, f, V)", "1:45: duplicate function f@V, first"},
		{"SyscallNamed(a, SYS_b)", "1:14: the system call a needs a number"},
		{"SyscallNamed(a, -1)", "1:14: the system call a has the number -1, which is out of range"},
		{"Module a", "1:8: expected '(' and a module name, found 'a'"},
		{"Module(", "1:8: expected a module name, found the end of the file"},
		{"Module(\x1b)", `1:8: expected a module name, found '\x1b'`},
		{`Module("a\000")`, "1:8: expected a module name, of 1 to 65536 bytes and without NUL"},
		{"Module(a) # b", "1:11: expected Module"},
		{"\n\n /* Module(a)", "3:2: this comment never ends"},
		{"Syscall(" + strings.Repeat("a", 1<<16+1) + ")", "1:9: expected a system call's name, of 1 to 65536 bytes"},
		{"Module(a-b) Module(a+b)", "1:20: module a+b would define tenon_a_b_"},
		{"Module(a) Function(a, f, " + strings.Repeat("v", 1<<16) + ")", "1:23: a name of 65537 bytes is longer than the limit"},
		{manyModules(4097), "4097:8: more than the limit of 4096 modules"},
	} {
		spec, err := stubs.Parse("s", []byte(c[0]))
		if err == nil {
			_, err = spec.Build(stubs.Options{})
		}
		if !errors.As(err, new(*stubs.SpecError)) || !strings.HasPrefix(err.Error(), "s:"+c[1]) {
			t.Errorf("%.40q gives %v\nwant s:%s", c[0], err, c[1])
		}
	}
}

func manyModules(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "Module(m%d)\n", i)
	}
	return b.String()
}

func TestHeaderHoldsNoInput(t *testing.T) {
	spec, err := stubs.Parse("s", []byte(`Module("*/\n#error", "*/ file")`))
	if err != nil {
		t.Fatal(err)
	}
	archive, err := spec.Build(stubs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if header := string(archive.Header()); strings.Contains(header, "#error") || !strings.Contains(header, "int tenon_____error_available(void);") {
		t.Error(header)
	}
}

// The resolver knows a stub by the name in its slot, so it would take this one for the real write.
func TestAliasOfHelper(t *testing.T) {
	spec, err := stubs.Parse("s", []byte("Module(m) FunctionNamed(m, write, put) Function(m, abort)"))
	if err != nil {
		t.Fatal(err)
	}
	archive, err := spec.Build(stubs.Options{Backend: stubs.Console})
	if err != nil {
		t.Fatal(err)
	}
	if want := []stubs.Omission{{Name: "write", Reason: stubs.IsNeeded}}; !slices.Equal(archive.LeftOut, want) {
		t.Errorf("it leaves out %v", archive.LeftOut)
	}
}

// Whatever the names, they survive Text, and each is defined by the member that the
// index gives for it, beside its version.
func TestAnyNames(t *testing.T) {
	name := rapid.OneOf(rapid.StringMatching(`[a-c/*.]{1,40}`), rapid.StringMatching(`[^\x00@]{1,9}`))
	rapid.Check(t, func(t *rapid.T) {
		versions := rapid.MapOf(name, name).Draw(t, "functions")
		source := "Module(m)"
		for function, version := range versions {
			source += fmt.Sprintf("Function(m, %s, %s)", strconv.Quote(function), strconv.Quote(version))
		}
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		spec, err := stubs.Parse("first", []byte(source))
		check(err)
		spec, err = stubs.Parse("second", spec.Text())
		check(err)
		archive, err := spec.Build(stubs.Options{Machine: rapid.SampledFrom([]string{"amd64", "arm64"}).Draw(t, "machine")})
		check(err)
		var b bytes.Buffer
		size, err := archive.WriteTo(&b)
		check(err)
		a, err := object.ParseArchive("a", b.Bytes())
		check(err)
		found := 0
		check(a.Definitions(func(function string, offset uint64) {
			version, ok := versions[function]
			if !ok {
				return
			}
			member, err := a.MemberAt(offset)
			check(err)
			f, err := elf.NewFile(bytes.NewReader(member.Data))
			check(err)
			symbols, err := f.Symbols()
			check(err)
			slot, err := f.Section("tenon_slots1").Data()
			check(err)
			record := function + "\x00" + version + "\x00"
			if slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == function && s.Size > 0 }) &&
				strings.HasPrefix(string(slot[20:]), record) && len(slot) == (20+len(record)+7)&^7 {
				found++
			}
		}))
		if found != len(versions) || archive.Functions != found || size != int64(b.Len()) {
			t.Fatalf("%d of %d functions are right, in %d of %d bytes", found, len(versions), size, b.Len())
		}
	})
}

// FuzzParse covers specifications and libraries.
func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("#a \\\n b\n/* c */Module(\"a b\"); // d\nFunction(\"a b\", f)"))
	f.Add([]byte("PS4Module(a) PS4FunctionNamed(a, b, c) OldVersion(a, b, V) SyscallNamed(d, 5) PS4KernelFunction(e)"))
	if library := fuzzLibrary(f); library != nil {
		f.Add(library)
	}
	f.Fuzz(checkAnyInput)
}

// checkAnyInput checks that whatever is accepted can be written, as text and as archives.
func checkAnyInput(t *testing.T, data []byte) {
	spec, err := stubs.Parse("input", data)
	if err != nil {
		return
	}
	written := spec.Text()
	again, err := stubs.Parse("again", written)
	if err != nil || !bytes.HasPrefix(written, again.Text()) {
		t.Fatalf("%q does not read back: %v", written, err)
	}
	for _, o := range []stubs.Options{{}, {Export: true, SyscallABI: "linux"}} {
		archive, err := spec.Build(o)
		if err != nil {
			continue
		}
		if _, err := archive.WriteTo(io.Discard); err != nil {
			t.Fatal(err)
		}
		if err := archive.WriteVersionScript(io.Discard); err != nil && !errors.As(err, new(*stubs.SpecError)) {
			t.Fatal(err)
		}
	}
}

// fuzzLibrary returns a small library with versions, where gcc can make one.
func fuzzLibrary(f *testing.F) []byte {
	source := testenv.Write(f, "seed.c", []byte("int data; int f(void) { return 1; }"))
	output := filepath.Join(f.TempDir(), "seed.so")
	if exec.Command("gcc", "-shared", "-nostdlib", "-s", "-Wl,-N,--default-symver,-soname,libseed.so.1", "-o", output, source).Run() != nil {
		return nil
	}
	return testenv.Read(f, output)
}
