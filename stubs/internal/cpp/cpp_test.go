package cpp

import (
	"fmt"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

const sample = "\ufeff" + `/* #define A 0
*/ #define A (B + 2 * 3 << 1) // 5
#define B 0X1fUL
#define F(x) x
#if F(1)
#endif
#if NONE
#  define C 1
#elif defined B && !defined(NONE) && A > 010
#  if 0
#    define C 2
#  else
#    define C 1 + \
	2
#  endif
#else
#  define C 4
#endif
#define D C*2
#undef B
#define	B	-1
#include <absent.h>
`

func TestValues(t *testing.T) {
	for _, source := range []string{sample, strings.ReplaceAll(sample, "\n", "\r\n")} {
		m, err := Read(testenv.Write(t, "a.h", []byte(source)), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]int64{"A": 10, "C": 3, "D": 5} {
			if got, err := m.Value(name); got != want || err != nil {
				t.Errorf("%s is %d, %v; want %d", name, got, err, want)
			}
		}
	}
}

func TestNoValue(t *testing.T) {
	bomb := "#define B0\n"
	for i := range 60 {
		bomb += fmt.Sprintf("#define B%d B%d B%[2]d\n", i+1, i)
	}
	for _, source := range []string{
		"#define A A", "#define A OTHER", "#define A 1/0", "#define A (1", "#define A 1 2", "#define A(x) 1", "#define A", "#define A 09",
		"#if F(1)\n#define A 1\n#else\n#define A 2\n#endif", "#endif\n#define A 1", bomb + "#define A B60 1", "#define A " + strings.Repeat("(", 1<<20),
	} {
		m, err := Read(testenv.Write(t, "a.h", []byte(source)), nil, nil)
		if err == nil {
			_, err = m.Value("A")
		}
		if err == nil {
			t.Errorf("%.40q gives A a value", source)
		}
	}
}

// Every number in Debian's headers is what the compiler makes of it.
func TestAgainstGCC(t *testing.T) {
	for machine, include := range map[string]string{"x86_64": "/usr/include/x86_64-linux-gnu", "aarch64": "/usr/aarch64-linux-gnu/include"} {
		compiler, header := machine+"-linux-gnu-gcc", include+"/sys/syscall.h"
		testenv.Need(t, compiler, header)
		m, err := Read(header, []string{include, "/usr/include"}, map[string]string{"__" + machine + "__": "1", "__LP64__": "1"})
		if err != nil {
			t.Fatal(err)
		}
		assertions, count := "#include <sys/syscall.h>\n", 0
		for name := range m.Names() {
			if strings.HasPrefix(name, "SYS_") {
				value, err := m.Value(name)
				if err != nil {
					t.Error(name, err)
				}
				assertions += fmt.Sprintf("_Static_assert(%s == %d, \"\");\n", name, value)
				count++
			}
		}
		testenv.Compile(t, compiler, "numbers.c", assertions)
		if want := strings.Count(testenv.Run(t, compiler, "-E", "-dM", header), "#define SYS_"); count != want {
			t.Errorf("%s: %d calls, want %d", machine, count, want)
		}
	}
}

func FuzzHeader(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(_ *testing.T, source string) {
		if strings.Contains(source, `"`) {
			return // it could include a file
		}
		m := &Macros{bodies: map[string]string{}}
		if m.readSource("a.h", source, 0) == nil {
			for name := range m.Names() {
				_, _ = m.Value(name)
			}
		}
	})
}
