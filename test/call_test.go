package test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"tenon/internal/testenv/must"

	"tenon"
)

func TestCallPassesEveryNumberOfArguments(t *testing.T) {
	m := loadC(t, newLoader(t), `
		#include <stdarg.h>
		long weigh(long n, ...) {
			va_list list;
			va_start(list, n);
			long sum = ((long)__builtin_frame_address(0) + 2 * sizeof(long)) % 16; /* 0 if the stack is aligned */
			for (long i = 1; i <= n; i++) sum += i * va_arg(list, long);
			return sum;
		}`)
	weigh := must.Get(m.Func("weigh"))
	args, want := []uintptr{0}, uintptr(0)
	for n := range uintptr(40) {
		args[0] = n
		equal(t, weigh.Call(args...), want)
		args = append(args, 1<<20+n)
		want += (n + 1) * (1<<20 + n)
	}
	equal(t, testing.AllocsPerRun(100, func() { weigh.Call(2, 3, 4) }), 0)
}

func growStack(depth int) byte {
	var frame [512]byte
	frame[depth%len(frame)] = 1
	if depth == 0 {
		runtime.GC()
		return 0
	}
	return growStack(depth-1) + frame[0]
}

func TestGoMemorySurvivesACallbackThatMovesTheStack(t *testing.T) {
	l := newLoader(t)
	must.Do(l.Define("grow", func() { growStack(2000) }))
	m := loadC(t, l, `void grow(void); long store(long *p) { grow(); *p += 1; return 0x12345678; }`)
	store, typed := must.Get(m.Func("store")), bind[func([]int) int](t, m, "store")
	for _, call := range []func() (result, stored int){
		func() (int, int) {
			local := 41
			result := store.Call(uintptr(unsafe.Pointer(&local)))
			return int(result), local
		},
		func() (int, int) {
			local := [1]int{41}
			result := typed(local[:])
			return result, local[0]
		},
	} {
		done := make(chan [2]int)
		go func() { // with a new, small stack
			result, stored := call()
			done <- [2]int{result, stored}
		}()
		equal(t, <-done, [2]int{0x12345678, 42})
	}
}

func TestBindConvertsTypes(t *testing.T) {
	m := loadC(t, newLoader(t), `
		#include <stdarg.h>
		#include <stdio.h>
		#include <string.h>
		signed char negate(signed char c) { return -c; }
		_Bool odd(unsigned short n) { return n & 1; }
		float half(float f) { return f / 2; }
		long long triple(int pad, long long n) { return 3 * n; }
		const char *after(const char *s, int c) { return strchr(s, c); }
		int *largest(int *v, size_t n) { int *best = v; while (n--) if (v[n] > *best) best = v + n; return best; }
		double mix(int a, double b, long c, float d, int e, int f, int g, int h, signed char i, double j, double k,
		           double l, double m, double n, double o, float p, double q, long r) {
			return a + 2*b + 3*c + 4*d + 5*e + 6*f + 7*g + 8*h + 9*i + 10*j + 11*k + 12*l + 13*m + 14*n + 15*o + 16*p + 17*q + 18*r;
		}
		const char *format(const char *f, ...) {
			static char out[99];
			va_list list;
			va_start(list, f);
			vsnprintf(out, sizeof out, f, list);
			return out;
		}`)
	equal(t, bind[func(int8) int8](t, m, "negate")(5), -5)
	equal(t, bind[func(uint16) bool](t, m, "odd")(7), true)
	equal(t, bind[func(float32) float32](t, m, "half")(3), 1.5)
	equal(t, bind[func(int32, int64) int64](t, m, "triple")(0, -1<<40), -3<<40)
	after := bind[func(string, int32) string](t, m, "after")
	equal(t, after("key=value", '='), "=value")
	equal(t, after("", '='), "")
	equal(t, after(strings.Repeat("x", 5000)+"=", '='), "=")
	numbers := []int32{3, 9, 4}
	equal(t, bind[func([]int32, uint) *int32](t, m, "largest")(numbers, 3), &numbers[1])
	type d = float64
	mix := bind[func(int32, d, int, float32, int32, int32, int32, int32, int8, d, d, d, d, d, d, float32, d, int) d](t, m, "mix")
	equal(t, mix(1, 2, 3, 4, 5, 6, 7, 8, -9, 10, 11, 12, 13, 14, 15, 16, 17, 18), 2109-2*81)
	format := bind[func(string, ...any) string](t, m, "format")
	equal(t, format("%d %s %.1f %.2f %p", -3, "text", 1.5, float32(0.25), nil), "-3 text 1.5 0.25 (nil)")

	fails(t, m.Bind("half", new(func(map[int]int))), nil, "parameter 1 has type map")
	fails(t, m.Bind("half", new(func() (int, int))), nil, "2 results")
	fails(t, m.Bind("half", func() {}), nil, "expected a pointer to a function")
	fails(t, m.Bind("missing", new(func())), tenon.ErrUndefined, "missing")
}

func TestCallbacksConvertTypes(t *testing.T) {
	l := newLoader(t)
	var got string
	must.Do(l.Define("many", func(a int8, s string, f float32, p *int32, b bool, c, d, e, g int, h float64, i int64) float64 {
		got = fmt.Sprintln(a, s, f, *p, b, c, d, e, g, h, i)
		return 2.5
	}))
	must.Do(l.Define("narrow", func(f float32) float32 { return -f }))
	m := loadC(t, l, `
		double many(signed char, const char *, float, int *, _Bool, long, long, long, long, double, long long);
		float narrow(float);
		int run(void) { int n = 4; return 10 * many(-1, "two", 3, &n, 1, 6, 7, 8, 9, 10.5, 1LL << 40) + narrow(2); }`)
	equal(t, callInt(t, m, "run"), 23)
	equal(t, got, "-1 two 3 4 true 6 7 8 9 10.5 1099511627776\n")
	fails(t, l.Define("bad", func([]byte) {}), nil, "parameter 1")
	fails(t, l.Define("bad", func() string { return "" }), nil, "the result")
	fails(t, l.Define("bad", "text"), nil, "has type string")
}

func TestCallbackFromAThreadThatCMade(t *testing.T) {
	l := newLoader(t)
	var sum atomic.Int64
	add := must.Get(l.Callback(func(n uintptr) uintptr { return uintptr(sum.Add(int64(n))) }))
	m := loadC(t, l, `
		#include <pthread.h>
		void spawn(void *(*f)(void *)) {
			pthread_t threads[8];
			for (long i = 0; i < 8; i++) pthread_create(threads + i, 0, f, (void *)i);
			for (long i = 0; i < 8; i++) pthread_join(threads[i], 0);
		}`)
	must.Get(m.Func("spawn")).Call(add)
	equal(t, sum.Load(), 28)
}

func TestPanicInACallbackReachesTheCaller(t *testing.T) {
	l, oops := newLoader(t), errors.New("oops")
	must.Do(l.Define("fail", func() { panic(oops) }))
	m := loadC(t, l, `void fail(void); int run(void) { fail(); return 1; }`)
	fails(t, panicOf(func() { callInt(t, m, "run") }), oops, "")
	must.Do(m.Unload())
}

func TestVariables(t *testing.T) {
	l := newLoader(t)
	host := int32(5)
	must.Do(l.Define("host", &host))
	m := loadC(t, l, `extern int host; int counter = 2; int bump(void) { return counter += host++; }`)
	counter := must.Get(tenon.Var[int32](m, "counter"))
	*counter *= 10
	equal(t, callInt(t, m, "bump"), 25)
	equal(t, host, 6)
	equal(t, must.Get(m.Lookup("counter")), tenon.Symbol{Name: "counter", Addr: uint64(uintptr(unsafe.Pointer(counter))), Size: 4})
	fails(t, errorOf(tenon.Var[int64](m, "counter")), nil, "has 4 bytes")
	fails(t, errorOf(tenon.Var[byte](m, "bump")), nil, "is a function")
	fails(t, errorOf(m.Func("counter")), nil, "is a variable")
}
