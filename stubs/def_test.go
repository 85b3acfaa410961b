package stubs_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/stubs"
)

const definition = `; What libk exports.
LIBRARY "libk.so.2" BASE=65536
VERSION 1.2
HEAPSIZE 4096, 1024
EXPORTS first
  plain      ; a comment
  numbered @2
  renamed=inner @ 3
  forwarded = other.name
  mine == theirs
  "DATA"
  counter DATA
  _ZTV1K DATA
  secret @9 NONAME
EXPORTS
  own PRIVATE
`

const definitionAsSpec = `Module(libk, libk.so.2)
Function(libk, DATA)
Function(libk, first)
Function(libk, forwarded)
FunctionNamed(libk, mine, theirs)
Function(libk, numbered)
Function(libk, plain)
Function(libk, renamed)
// counter: ` + stubs.IsData + `
// _ZTV1K: ` + stubs.IsVtable + `
// secret: ` + stubs.HasNoName + `
// own: ` + stubs.IsPrivate + "\n"

func TestDefFiles(t *testing.T) {
	const all = string(definitionAsSpec)
	for _, c := range [][3]string{
		{"k.def", definition, all},
		{"windows", "\ufeff" + strings.ReplaceAll(definition, "\n", "\r\n"), all},
		{"UTF-16", "\xff\xfe" + strings.Join(strings.Split(definition, ""), "\x00") + "\x00", all},
		{"tabs", strings.ReplaceAll(strings.TrimSpace(definition), " ", "\t\u00a0"), all},
		{"more", definition + "SECTIONS\n .shared READ WRITE\nIMPORTS\n a = b.c\nSTUB:x.exe\nDESCRIPTION 'a; b'", all},
		{"dir/libk.def", "EXPORTS\nf", "Module(libk)\nFunction(libk, f)\n"},
		{"libk.so.1.def", "LIBRARY\nEXPORTS\nf", "Module(libk, libk.so.1)\nFunction(libk, f)\n"},
		{"late", "EXPORTS\nf\nNAME zlib1.dll", "Module(zlib1, zlib1.dll)\nFunction(zlib1, f)\n"},
	} {
		spec, err := stubs.Parse(c[0], []byte(c[1]))
		if err != nil {
			t.Error(err)
		} else if got := string(spec.Text()); got != c[2] {
			t.Errorf("%s reads as\n%s", c[0], got)
		}
	}
}

func TestDefErrors(t *testing.T) {
	for _, c := range [][2]string{
		{"; a\nEXPORT\n f", "2:1: expected LIBRARY, EXPORTS or another statement of a .def file, found 'EXPORT'"},
		{"EXPORTS\n é DTA", "2:4: expected =, ==, @, NONAME, PRIVATE, DATA or the end of the line, found 'DTA'"},
		{"EXPORTS\r\n f\r\n f @1", "3:2: duplicate function f, first declared at s:2:2"},
		{"EXPORTS\n f @x", "2:5: expected an ordinal, found 'x'"},
		{"EXPORTS\n f =", "2:5: expected an internal name, found the end of the line"},
		{"EXPORTS\n = f", "2:2: expected an export's name, found '='"},
		{"EXPORTS\n \"f", "2:2: this string never ends"},
		{"EXPORTS\n \"\"", "2:2: expected an export's name, of 1 to 65536 bytes"},
		{"LIBRARY a b", "1:11: expected BASE or the end of the line, found 'b'"},
		{"LIBRARY a\nLIBRARY b", "2:9: the library was already named at s:1:9"},
		{"; only a comment", " exports nothing"},
	} {
		_, err := stubs.Parse("s", []byte(c[0]))
		if !errors.As(err, new(*stubs.SpecError)) || !strings.HasPrefix(err.Error(), "s:"+c[1]) {
			t.Errorf("%q gives %v\nwant s:%s", c[0], err, c[1])
		}
	}
}

// LLVM's import library for the same file has the same functions, and one by its ordinal.
func TestDefAgainstDlltool(t *testing.T) {
	const bin = "/usr/lib/llvm-19/bin/"
	testenv.Need(t, bin+"llvm-dlltool", bin+"llvm-nm")
	source := testenv.Write(t, "k.def", []byte(definition))
	library := filepath.Join(t.TempDir(), "k.lib")
	testenv.Run(t, bin+"llvm-dlltool", "-m", "i386:x86-64", "-d", source, "-l", library)
	var got, want []string
	for line := range strings.Lines(testenv.Run(t, bin+"llvm-nm", library)) {
		if _, name, isCode := strings.Cut(line, " T "); isCode && !strings.HasPrefix(name, "__imp_") {
			want = append(want, strings.TrimSpace(name))
		}
	}
	spec, err := stubs.Read(source)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(spec.Text())) {
		if strings.HasPrefix(line, "Function") {
			got = append(got, strings.TrimRight(strings.Fields(line)[1], ",)"))
		}
	}
	slices.Sort(want)
	if !slices.Equal(append(got, "secret"), want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func FuzzDef(f *testing.F) {
	f.Add([]byte(definition))
	f.Add([]byte("\ufeffEXPORTS\r\n\"a b\" = c == d @0x1 constant\r\nSECTIONS\n x\nNAME .dll,5"))
	f.Fuzz(func(t *testing.T, data []byte) { checkAnyInput(t, append([]byte(";\n"), data...)) })
}
