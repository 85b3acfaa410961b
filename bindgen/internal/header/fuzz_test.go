package header

import (
	"slices"
	"strings"
	"testing"
)

func scan(source string) ([]*declaration, *file) {
	h := &Header{files: map[string]*file{}}
	f := h.file("a.h")
	f.lines = strings.Split(source, "\n")
	return declarations(h.list("# 1 \"a.h\"\n" + source).tokens), f
}

func TestDeclaredNames(t *testing.T) {
	for source, want := range map[string]string{
		"size_t (length) (const state *s, int);":                           "length s ",
		"void (*signal(int number, void (*handler)(int x)))(int old);":     "signal number handler",
		"extern struct __attribute__((packed)) s { int a; } one, *two[3];": "one two",
		"unsigned __int128 f(void (*)(int x), char name[static n]);":       "f  name",
		"static inline int g(int attribute) { int h(void); } enum e;":      "g attribute",
		`__typeof__(x) y __asm__("z;"); _Static_assert(1, "");`:            "y",
	} {
		found, _ := scan(source)
		var got []string
		for _, d := range found {
			got = slices.Concat(got, []string{d.name}, d.parameters)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestComments(t *testing.T) {
	_, f := scan("/**\n * Above.\n */\nint a;\nint b; // Beside.\n\nint c;\n/* Below. */\n\n" +
		"int d(int /* no */ x);\n// Next.\nint e;\n#define URL \"http://x\"")
	for line, want := range map[int]string{4: "Above.", 5: "Beside.", 7: "Below.", 10: "", 12: "Next.", 13: ""} {
		if got := f.commentOn(line, line); got != want {
			t.Errorf("line %d: got %q, want %q", line, got, want)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add("/* a\n*/ int (*f(int a, ...))[2] __attribute__((x)); // b\n#define A(x) '\\''\n# 9 \"b\" 1\n#include \"c\"")
	f.Fuzz(func(t *testing.T, source string) {
		found, file := scan(source)
		for _, d := range found {
			if !strings.Contains(d.text(), d.name) || !strings.Contains(source, d.name) {
				t.Errorf("%q is not in %q", d.name, d.text())
			}
			d.comment()
			mayBeConstant(d.tokens, nil)
		}
		for line := range len(file.lines) + 2 {
			file.commentOn(line, line+1)
		}
	})
}
