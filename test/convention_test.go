package test

// These tests need no C library, so that they run on every machine.

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"tenon/internal/testenv/must"
)

// scalars pairs each C type with a value of its Go type.
var scalars = []struct {
	c     string
	value any
}{
	{"_Bool", true}, {"signed char", int8(-3)}, {"unsigned char", uint8(200)}, {"short", int16(-300)},
	{"unsigned short", uint16(60000)}, {"int", int32(-70000)}, {"unsigned", uint32(4e9)}, {"long", -5},
	{"long long", int64(-1<<40 - 1)}, {"unsigned long long", uint64(1<<63 + 9)},
	{"float", float32(1.25)}, {"double", 1e100}, {"float", float32(-7.5)}, {"double", -math.Pi},
	{"const char *", "text"},
}

// For random signatures, Go calls a C function that checks its arguments and passes
// them on to a Go function, whose result comes back the same way.
func TestRandomSignaturesCrossBothWays(t *testing.T) {
	l, random := newLoader(t), rand.New(rand.NewPCG(5, 5))
	var (
		source strings.Builder
		checks []func(name string, bind func(any))
	)
	source.WriteString("int wrong;\n")
	for n := range 150 {
		var (
			types             []reflect.Type
			args              []reflect.Value
			params, names, ok []string
		)
		for i := range random.IntN(4 + n/6) {
			s, name := scalars[random.IntN(len(scalars))], fmt.Sprint("a", i)
			types = append(types, reflect.TypeOf(s.value))
			args = append(args, reflect.ValueOf(s.value))
			params = append(params, s.c+" "+name)
			names = append(names, name)
			ok = append(ok, cEquals(name, s.value))
		}
		result := scalars[random.IntN(len(scalars)-1)]
		fmt.Fprintf(&source, "%[1]s go%[2]d(%[3]s);\n%[1]s c%[2]d(%[3]s) { %[1]s r = go%[2]d(%[4]s); wrong += !(%[5]s); return r; }\n",
			result.c, n, strings.Join(params, ", "), strings.Join(names, ", "), strings.Join(append(ok, cEquals("r", result.value)), " && "))
		signature := reflect.FuncOf(types, []reflect.Type{reflect.TypeOf(result.value)}, false)
		must.Do(l.Define(fmt.Sprint("go", n), reflect.MakeFunc(signature, func(got []reflect.Value) []reflect.Value {
			for i := range got {
				if !got[i].Equal(args[i]) {
					t.Errorf("%v: argument %d is %v, want %v", signature, i, got[i], args[i])
				}
			}
			return []reflect.Value{reflect.ValueOf(result.value)}
		}).Interface()))
		checks = append(checks, func(name string, bind func(any)) {
			f := reflect.New(signature)
			bind(f.Interface())
			if got := f.Elem().Call(args)[0].Interface(); got != result.value {
				t.Errorf("%s, %v: got %v, want %v", name, signature, got, result.value)
			}
		})
	}
	m := loadC(t, l, source.String()+"int count(void) { return wrong; }")
	for n, run := range checks {
		name := fmt.Sprint("c", n)
		run(name, func(f any) { must.Do(m.Bind(name, f)) })
		if callInt(t, m, "count") != 0 {
			t.Fatalf("%s saw a wrong value", name)
		}
	}
}

func cEquals(name string, value any) string {
	switch v := value.(type) {
	case bool:
		return name + " == 1"
	case string:
		return fmt.Sprintf("%s[3] == '%c' && !%[1]s[4]", name, v[3])
	case float32, float64:
		return fmt.Sprintf("%s == %x", name, v)
	case uint64:
		return fmt.Sprintf("%s == %dULL", name, v)
	}
	return fmt.Sprintf("%s == %dLL", name, value)
}

func TestVariadicValues(t *testing.T) {
	m := loadC(t, newLoader(t), `
		#include <stdarg.h>
		double sum(double first, const char *kinds, ...) {
			va_list list;
			va_start(list, kinds);
			for (; *kinds; kinds++)
				first = 2 * first + (*kinds == 'd' ? va_arg(list, double) : *kinds == 'q' ? (int)(va_arg(list, long long) >> 32) : va_arg(list, int));
			return first;
		}`)
	sum := bind[func(float64, string, ...any) float64](t, m, "sum")
	equal(t, sum(1, "idqid", int8(-1), float32(0.5), int64(3)<<32, 4, 0.25), 40.25)
	equal(t, sum(1, ""), 1)
	equal(t, bind[func(float64, string, ...int16) float64](t, m, "sum")(1, "ii", -3, 5), 3)
	equal(t, bind[func(float64, string, ...float32) float64](t, m, "sum")(0, strings.Repeat("d", 40), slices.Repeat([]float32{1}, 40)...), 1<<40-1)
	fails(t, panicOf(func() { sum(1, "ii", 1, struct{}{}) }), nil, "variadic argument 2 has type struct {}")
}

// On i386 a float result that nobody takes would fill the x87 stack.
func TestIgnoredFloatResults(t *testing.T) {
	m := loadC(t, newLoader(t), `volatile double x = 3; double twice(void) { return x + x; }`)
	for range 20 {
		must.Get(m.Func("twice")).Call()
	}
	equal(t, bind[func() float64](t, m, "twice")(), 6)
}

func TestCallsNestAndUnwind(t *testing.T) {
	l, oops := newLoader(t), errors.New("oops")
	var descend func(depth, failAt int32) int32
	must.Do(l.Define("again", func(depth, failAt int32) (n int32) {
		switch depth {
		case failAt:
			panic(oops)
		case 0:
			growStack(100)
			return 0
		case 50:
			fails(t, panicOf(func() { descend(49, 20) }), oops, "")
		}
		return descend(depth-1, failAt)
	}))
	descend = bind[func(int32, int32) int32](t, loadC(t, l, `
		int again(int, int);
		int descend(int depth, int fail_at) {
			volatile int kept[64] = {[63] = depth};
			double fraction = depth / 4.0;
			int below = again(depth, fail_at);
			return below + kept[63] + (fraction * 4 != depth);
		}`), "descend")
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() { equal(t, descend(300, -1), 300*301/2) })
	}
	all.Wait()
}

// The collector must neither wait for C code, nor crash it with its signals, nor
// free what only the arguments point to.
func TestCollectorRunsDuringACall(t *testing.T) {
	var (
		state [2]atomic.Int32 // whether C is running, and whether it may return
		freed atomic.Bool
	)
	l := newLoader(t)
	must.Do(l.Define("state", &state))
	wait := bind[func(x float64, a *[64]byte, _, _, _, _, _, b []byte, s string, more ...any) *byte](t, loadC(t, l, `
		extern volatile int state[2];
		char *wait(double unused, char *a, void *c, void *d, void *e, void *f, void *g, char *b, const char *s, ...) {
			for (state[0] = 1; !state[1];) {
			#ifdef __mips__
				__asm__ volatile("move $30, $0" ::: "$30");
			#elif defined __aarch64__
				__asm__ volatile("mov x28, xzr" ::: "x28");
			#endif
			}
			__builtin_va_list more;
			__builtin_va_start(more, s);
			*a = *b + *s + *__builtin_va_arg(more, char *);
			return a;
		}`), "wait")
	go func() {
		for state[0].Load() == 0 {
			runtime.Gosched()
		}
		for range 3 {
			runtime.GC()
		}
		equal(t, freed.Load(), false)
		state[1].Store(1)
	}()
	watched := func(first byte) *[64]byte {
		p := &[64]byte{first}
		runtime.AddCleanup(p, func(int) { freed.Store(true) }, 0)
		return p
	}
	equal(t, *wait(0, watched(0), nil, nil, nil, nil, nil, watched(2)[:], "\x05", watched(1)), 8)
}

func TestTypedCallsDoNotAllocate(t *testing.T) {
	if unsafe.Sizeof(uintptr(0)) == 4 {
		t.Skip("32-bit machines go through reflect")
	}
	l := newLoader(t)
	must.Do(l.Define("inner", func(n int32, x float64) float64 { return float64(n) * x }))
	m := loadC(t, l, `double inner(int, double); double outer(int *v, double x) { return inner(*v, x); }`)
	outer, v := bind[func([]int32, float64) float64](t, m, "outer"), []int32{3}
	equal(t, testing.AllocsPerRun(100, func() { equal(t, outer(v, 0.5), 1.5) }), 0)

	first := bind[func(int32, ...any) int32](t, loadC(t, l, "int first(int n, ...) { return n; }"), "first")
	rest := []any{1, 2.5}
	equal(t, testing.AllocsPerRun(100, func() { first(1, rest...) }), 0)

	// Go has too few registers for these.
	must.Do(l.Define("last", func(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _ int, a int8, b int32) int32 { return int32(a) * b }))
	m = loadC(t, l, `
		int last(long, long, long, long, long, long, long, long, long, long, long, long, long, long, long, long, signed char, int);
		int many(int *a, int *b, int *c, int *d, int *e, int *f, signed char g, short h) {
			return last(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, g, *f + h);
		}`)
	many := bind[func(a, b, c, d, e, f []int32, g int8, h int16) int32](t, m, "many")
	equal(t, testing.AllocsPerRun(100, func() { equal(t, many(nil, nil, nil, nil, nil, v, -2, 7), -20) }), 0)
}

// The compiler turns these into calls of helpers, on one machine or another.
func TestCompilerHelpers(t *testing.T) {
	m := loadC(t, newLoader(t), `
		typedef long long s64;
		typedef unsigned long long u64;
		s64 quotient(s64 a, s64 b) { return a / b; }
		s64 rest(s64 a, s64 b) { return a % b; }
		u64 uquotient(u64 a, u64 b) { return a / b; }
		u64 urest(u64 a, u64 b) { return a % b; }
		int shuffle(char *text, unsigned n) {
			__builtin_memmove(text + 1, text, n);
			__builtin_memmove(text, text + 2, n);
			__builtin_memset(text + n, '-', n);
			__builtin_memcpy(text + 2 * n, text, n);
			return __builtin_memcmp(text, text + n, n) > 0;
		}
		int counter;
		void count(void) {
			for (int i = 0; i < 10000; i++) {
				__atomic_fetch_add(&counter, 2, __ATOMIC_RELAXED);
				for (int old = counter; !__sync_bool_compare_and_swap(&counter, old, old - 1);) old = counter;
			}
		}
		int bits(void) {
			static unsigned short s;
			__atomic_exchange_n(&s, 0x0ff0, __ATOMIC_ACQ_REL);
			__atomic_fetch_and(&s, 0x00ff, __ATOMIC_ACQUIRE);
			__atomic_fetch_or(&s, 0x1001, __ATOMIC_RELEASE);
			__sync_fetch_and_xor(&s, 0x0011);
		#ifdef __aarch64__
			static __int128 pair;
			__int128 big = (__int128)5 << 64 | 6;
			if (__sync_val_compare_and_swap(&pair, 0, big) != 0 || __sync_val_compare_and_swap(&pair, 6, 1) != big || pair != big) return 0;
		#endif
			return s + counter;
		}`)
	quotient, rest := bind[func(a, b int64) int64](t, m, "quotient"), bind[func(a, b int64) int64](t, m, "rest")
	uquotient, urest := bind[func(a, b uint64) uint64](t, m, "uquotient"), bind[func(a, b uint64) uint64](t, m, "urest")
	random := rand.New(rand.NewPCG(6, 6))
	for range 500 {
		a := int64(random.Uint64()) >> random.IntN(64)
		b := int64(random.Uint64()) >> random.IntN(64)
		if b != 0 {
			equal(t, [2]int64{quotient(a, b), rest(a, b)}, [2]int64{a / b, a % b})
			a, b := uint64(a), uint64(b)
			equal(t, [2]uint64{uquotient(a, b), urest(a, b)}, [2]uint64{a / b, a % b})
		}
	}
	text := []byte("abcdefghij")
	equal(t, bind[func([]byte, uint32) int32](t, m, "shuffle")(text, 3), 1)
	equal(t, string(text), "bce---bcej")
	var all sync.WaitGroup
	for range 4 {
		all.Go(bind[func()](t, m, "count"))
	}
	all.Wait()
	equal(t, callInt(t, m, "bits"), 0x10e0+40000)
}

func TestIFuncResolverArguments(t *testing.T) {
	m := loadC(t, newLoader(t), `
		#include <sys/auxv.h>
		static int right(void) { return 1; }
		static int wrong(void) { return 0; }
		static void *choose(unsigned long hwcap, const unsigned long *more) {
		#ifdef __aarch64__
			if (hwcap != (getauxval(AT_HWCAP) | 1UL << 62) || more[0] < 24 || more[1] != getauxval(AT_HWCAP) || more[2] != getauxval(AT_HWCAP2))
				return wrong;
		#endif
			return right;
		}
		int chosen(void) __attribute__((ifunc("choose")));`)
	equal(t, callInt(t, m, "chosen"), 1)
}
