package test

import (
	"bytes"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// strictLogger fails the test if a signature goes unchecked.
func strictLogger(t testing.TB) tenon.Option {
	var log bytes.Buffer
	t.Cleanup(func() { equal(t, log.String(), "") })
	return tenon.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

const prototypes = `
	typedef struct { float x, y; } point;
	struct pair { long a, b; };
	struct wide { long a, b, c; };
	struct flags { unsigned a : 3, b : 9; short n; float f; };
	union either { float f[2]; int i; };
	struct __attribute__((packed)) tight { char c; int i; };
	enum colour { red };
	double log1(double x) { return x; }
	int count(const char *text, unsigned long size) { return size; }
	int print(const char *format, ...) { return 0; }
	void nothing(void) {}
	point mid(point a, point *b) { return a; }
	long sum(struct pair p) { return p.a + p.b; }
	struct wide widen(long n) { return (struct wide){n, n, n}; }
	int flagged(struct flags f, enum colour c) { return f.b; }
	union either choose(union either e) { return e; }
	int packed(struct tight t) { return t.i; }
	long double precise(long double x) { return x; }
	int fill(int *out, double *values, void *any) { return 0; }
	int each(int (*visit)(const char *, double)) { return 0; }
	static inline __attribute__((always_inline)) int inner(short n) { return n; }
	int outer(short n) { return inner(n) + 1; }
	int twice(short n) { return outer(n) * 2; }
	int renamed(float f) __asm__("label");
	int renamed(float f) { return f; }
	int other(float) __attribute__((alias("label")));
	static double hidden(double x) { return 2 * x; }
	void *reveal(void) { return hidden; }`

type point struct{ X, Y float32 }

func TestBindChecksPrototypes(t *testing.T) {
	type pair struct{ A, B int }
	accepted := map[string][]any{
		"log1": {new(func(float64) float64), new(func(float64)), new(func(float64) (float64, error))},
		"count": {
			new(func(string, uint) int32), new(func(uintptr, int) uint32), new(func([]byte, int32) error),
			new(func(unsafe.Pointer, uintptr) int32), new(func(*byte, uint8) int32),
		},
		"print":   {new(func(string, ...any) int32), new(func(string, int32, float64) int32), new(func(string))},
		"nothing": {new(func()), new(func() error)},
		"mid": {
			new(func(point, *point) point), new(func(complex64, *struct{}) struct{ V [2]float32 }),
			new(func(point, *struct{ X float32 }) point), new(func(point, *struct{ raw [2]uint64 }) point),
			new(func(point, *struct{ name string }) point), new(func(point, []float32) point),
		},
		"sum":   {new(func(pair) int), new(func(a, b int) int), new(func(struct{ _ [16]byte }) int)},
		"widen": {new(func(int) struct{ V [3]int }), new(func(*[3]int, int))},
		"flagged": {new(func(struct {
			Bits, N int16
			F       float32
		}, int32) int32), new(func(uint64, uint32) int32)},
		"choose": {new(func(struct{ _ [8]byte }) struct{ I, _ int32 })},
		"fill":   {new(func(*int32, []float64, *point)), new(func([]byte, uintptr, *int))},
		"each":   {new(func(uintptr)), new(func(func(string, float64) int32)), new(func(func(*byte) bool))},
		"outer":  {new(func(int16) int32)},
	}
	refused := []struct {
		name string
		fn   any
		want string
	}{
		{"log1", new(func(float32) float32), "parameter 1 is double in C, and float32 in Go\n" +
			"  in C:        double log1(double x)\n  in Go:       func(float32) float32\n" +
			"  would match: func(float64) float64"},
		{"log1", new(func(int) float64), "parameter 1 is double"},
		{"log1", new(func(float64) uint64), "the result is double in C, and uint64 in Go"},
		{"log1", new(func() float64), "is 1 in C, and 0 in Go"},
		{"log1", new(func(float64, int) float64), "is 1 in C, and 2 in Go"},
		{"log1", new(func(float64, ...any) float64), "not variadic"},
		{"count", new(func(string, uint) int), "would match: func(string, uint64) int32"},
		{"count", new(func(int32, uint) int32), "parameter 1 is const char * in C"},
		{"count", new(func(string, uint) bool), "the result is int"},
		{"print", new(func(string, float32)), "int print(const char *format, ...)"},
		{"nothing", new(func() int32), "void nothing(void)"},
		{"mid", new(func(struct{ X, Y float64 }, *point) point), "with 8 and 16 bytes"},
		{"mid", new(func(struct{ X, Y int32 }, *point) point), "Go has int32 at byte 0, and C has float at byte 0"},
		{"mid", new(func(*point, *point) point), "func(struct{ x float32; y float32 }, unsafe.Pointer) struct{"},
		{"mid", new(func(point, *struct{ X, Y float64 }) point), "parameter 2 is point * in C"},
		{"mid", new(func(struct{ _ [8]byte }, *point) point), "different places"},
		{"sum", new(func(int) int), "parameter 1 is struct pair"},
		{"widen", new(func(int)), "Go has none"},
		{"flagged", new(func(float64, int32)), "would match: func(struct{ _ uint32; _ float32 }, int32) int32"},
		{"choose", new(func(point) point), "different places"},
		{"packed", new(func(struct{ _ [5]byte }) int32), "no type for a packed struct"},
		{"precise", new(func(float64) float64), "no type for long double"},
		{"fill", new(func(*int, []float64, uintptr)), "parameter 1 is int * in C, and *int in Go"},
		{"fill", new(func(*int32, []float32, uintptr)), "would match: func(*int32, *float64, unsafe.Pointer) int32"},
		{"each", new(func(func(string, float32) int32)), "in which parameter 2 is double"},
		{"each", new(func(func(string, float64))), "int each(int (*visit)(const char *, double))"},
		{"outer", new(func(int32) int32), "parameter 1 is short"},
		{"label", new(func(float64) int32), "parameter 1 is float"},
		{"other", new(func(float64) int32), "parameter 1 is float"},
	}
	for _, build := range []string{
		"gcc -g", "gcc -O2 -g3 -gdwarf-4 -ffunction-sections", "gcc -O2 -g -gz",
		"clang-19 -O2 -g", "clang-19 -gdwarf-4",
		"gcc -O2 -g -shared -fPIC", "gcc -O2 -g -flto -shared -fPIC", "clang-19 -O2 -g -shared -fPIC",
	} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			source := testenv.Write(t, "prototypes.c", []byte(prototypes))
			if !strings.Contains(build, "-shared") {
				words = append(words, "-c")
			}
			testenv.Run(t, words[0], append(words[1:], "-o", source+".o", source)...)
			l := newLoader(t, strictLogger(t))
			m := must.Get(l.Load(source + ".o"))
			must.Do(os.Remove(source + ".o"))
			for name, list := range accepted {
				for _, fn := range list {
					if err := m.Bind(name, fn); err != nil {
						t.Error(err)
					}
				}
			}
			for _, c := range refused {
				fails(t, m.Bind(c.name, c.fn), tenon.ErrSignature, c.want)
				fails(t, l.Bind(c.name, c.fn), tenon.ErrSignature, c.want)
				equal(t, reflect.ValueOf(c.fn).Elem().IsNil(), true)
			}
			hidden := bind[func() uintptr](t, m, "reveal")()
			fails(t, l.BindAddr(hidden, new(func(float32) float32)), tenon.ErrSignature, "double hidden(double x)")
			must.Do(l.BindAddr(hidden, new(func(float32) float32), tenon.Unchecked))
		})
	}
}

// None of these says what the parameters are, or how they are passed.
func TestBindTrustsWhatItCannotCheck(t *testing.T) {
	for _, c := range []struct{ compiler, file, source string }{
		{"gcc", "plain.c", "double f(double x) { return x; }"},
		{"gcc -g1", "lines.c", "double f(double x) { return x; }"},
		{"clang-19 -gline-tables-only", "lines.c", "double f(double x) { return x; }"},
		{"gcc -g", "old.c", "double f(x) float x; { return x; }"},
		{"gcc -g", "code.s", ".globl f\n.type f,@function\nf: ret\n.size f,1\n"},
		{"g++ -g", "base.cc", `struct a { double x; }; struct b : a {}; extern "C" double f(b v) { return v.x; }`},
		{"gcc -g", "chosen.c", `static double g(double x) { return x; } static void *choose(void) { return g; }
			double f(double) __attribute__((ifunc("choose")));`},
	} {
		m := must.Get(newLoader(t).Load(testenv.Compile(t, c.compiler, c.file, c.source)))
		equal(t, bind[func(float64) float64](t, m, "f")(2), 2)
	}
}

func TestPrototypesComeFromWhatWasLoaded(t *testing.T) {
	const padding = "char padding[99999] = {1};" // so that the file is mapped
	compile := func(source string) string { return testenv.Compile(t, "gcc -g", "f.c", padding+source) }
	file, wrong := compile("double f(double x) { return x; }"), new(func(int32) int32)

	data := testenv.Read(t, file)
	m := must.Get(newLoader(t).LoadBytes("f.o", data))
	clear(data)
	fails(t, m.Bind("f", wrong), tenon.ErrSignature, "double f(double x)")

	archive := file + ".a"
	testenv.Run(t, "ar", "rc", archive, testenv.Compile(t, "gcc -g", "e.c", "int e(int n) { return n; }"), file)
	fails(t, must.Get(newLoader(t).Load(archive)).Bind("f", wrong), tenon.ErrSignature, "double f(double x)")

	weak := testenv.Compile(t, "gcc -g", "weak.c", "__attribute__((weak)) double f(double x) { return x; }")
	must.Do(must.Get(newLoader(t).Load(weak, compileC(t, "int f(int n) { return n; }"))).Bind("f", wrong))

	cxx := testenv.Compile(t, "g++ -g", "f.cc", `
		namespace n { struct c { int get(double &); }; int c::get(double &) { return 1; } }`)
	m = must.Get(newLoader(t).Load(cxx))
	fails(t, m.Bind("_ZN1n1c3getERd", wrong), tenon.ErrSignature, "is 2 in C, and 1 in Go")

	var log bytes.Buffer
	m = must.Get(newLoader(t, tenon.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))).Load(file))
	must.Do(os.WriteFile(file, testenv.Read(t, compile("float f(float x) { return x; } int more;")), 0o644))
	equal(t, bind[func(float64) float64](t, m, "f")(2), 2)
	equal(t, strings.Contains(log.String(), "goes unchecked"), true)
}
