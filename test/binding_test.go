package test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func imported[F any](t testing.TB, l *tenon.Loader, name string, opts ...tenon.BindOption) (f F) {
	t.Helper()
	must.Do(l.Bind(name, &f, opts...))
	return f
}

func TestLoaderBindsWhatAModuleCouldImport(t *testing.T) {
	l := newLoader(t)
	must.Do(l.Define("host", func(n int32) int32 { return n + 1 }))
	m := loadC(t, l, `int abs(int n) { return 7; } int variable; void free(void *p) { __builtin_trap(); }`)
	equal(t, imported[func(int32) int32](t, l, "host")(1), 2)
	equal(t, imported[func(float64, float64) float64](t, l, "pow")(2, 10), 1024)
	equal(t, imported[func(complex128) float64](t, l, "cabs")(3+4i), 5)
	equal(t, imported[func(a, b int64) struct{ Q, R int64 }](t, l, "lldiv")(17, 5).R, 2)
	copied := imported[func(string) *byte](t, l, "strdup")("text")
	equal(t, tenon.GoString(copied), "text")
	imported[func(*byte)](t, l, "free")(copied)
	imported[func(uintptr) int32](t, l, "atexit") // which is in no shared library
	imported[func(uintptr) int32](t, l, "atexit")
	equal(t, len(l.Modules()), 2)

	abs := imported[func(int32) int32](t, l, "abs")
	equal(t, abs(-1), 7)
	fails(t, l.Bind("variable", &abs), nil, "is a variable")
	must.Do(m.Unload())
	fails(t, panicOf(func() { abs(-1) }), tenon.ErrUnloaded, "")
	equal(t, imported[func(int32) int32](t, l, "abs")(-1), 1)

	fails(t, l.Bind("stdout", &abs), nil, "is a variable")
	fails(t, l.Bind("missing", &abs), tenon.ErrUndefined, "missing")
	fails(t, newLoader(t, tenon.WithoutSystemLibraries()).Bind("abs", &abs), tenon.ErrUndefined, "abs")
	must.Do(l.Close())
	fails(t, l.Bind("abs", &abs), tenon.ErrClosed, "")
}

func TestLoaderBindsFromOneCopyOfAStaticLibrary(t *testing.T) {
	archive := t.TempDir() + "/libcount.a"
	testenv.Run(t, "ar", "rc", archive, testenv.Compile(t, "gcc", "a.c", "int n; void step(void) { n++; }"),
		testenv.Compile(t, "gcc", "b.c", "extern int n; int steps(void) { return n; }"))
	l := newLoader(t, tenon.WithLibraries(archive))
	fails(t, l.Bind("missing", new(func())), tenon.ErrUndefined, "")
	equal(t, len(l.Modules()), 0)
	imported[func()](t, l, "step")()
	equal(t, imported[func() int32](t, l, "steps")(), 1)
}

func TestCallsByAddressKeepTheModule(t *testing.T) {
	l := newLoader(t)
	m := loadC(t, l, `
		static int run(void (*f)(void)) { f(); return 5; }
		void *get(void) { return run; }
		int variable[2];`)
	addr := bind[func() uintptr](t, m, "get")()
	var own, foreign func(func()) int32
	must.Do(l.BindAddr(addr, &own))
	must.Do(newLoader(t).BindAddr(addr, &foreign))
	fails(t, l.BindAddr(uintptr(must.Get(m.Lookup("variable")).Addr), new(func())), nil, "is a variable")
	for _, run := range []func(func()) int32{own, foreign} {
		equal(t, run(func() { fails(t, m.Unload(), tenon.ErrInUse, "running call") }), 5)
	}
	must.Do(m.Unload())
	fails(t, panicOf(func() { own(nil) }), tenon.ErrUnloaded, "")
	fails(t, panicOf(func() { foreign(nil) }), tenon.ErrUnloaded, "")
	fails(t, l.BindAddr(0, &own), nil, "nothing at that address")
}

// A thread has only a few marks, and then counts its calls in the gate.
func TestNestedCallsKeepTheModule(t *testing.T) {
	l := newLoader(t)
	const source = "void run(void (*f)(void)) { f(); }"
	outer, inner := loadC(t, l, source), loadC(t, l, source)
	var depth int
	var again uintptr
	viaOuter, viaInner := bind[func(uintptr)](t, outer, "run"), must.Get(inner.Func("run"))
	check := must.Get(l.Callback(func() { fails(t, inner.Unload(), tenon.ErrInUse, "running call") }))
	again = must.Get(l.Callback(func() {
		viaInner.Call(check)
		depth++
		if depth < 12 {
			viaOuter(again)
		}
	}))
	viaOuter(again)
	must.Do(errors.Join(inner.Unload(), outer.Unload()))
}

func TestErrorResultIsErrno(t *testing.T) {
	l := newLoader(t)
	loadC(t, l, `
		#include <errno.h>
		struct two { double a, b; };
		int fail(int e) { if (e) errno = e; return -e; }
		double fail_float(int e) { if (e) errno = e; return 0.5; }
		const char *fail_text(int e) { if (e) errno = e; return "text"; }
		struct two fail_struct(int e) { if (e) errno = e; return (struct two){1, 2}; }`)
	_, err := imported[func(int32) (int32, error)](t, l, "close")(-1)
	equal[error](t, err, syscall.EBADF)
	var all sync.WaitGroup
	for _, opts := range [][]tenon.BindOption{nil, nil, {tenon.Short}} {
		number := imported[func(int32) (int32, error)](t, l, "fail", opts...)
		alone := imported[func(int32) error](t, l, "fail", opts...)
		float := imported[func(int32) (float64, error)](t, l, "fail_float", opts...)
		text := imported[func(int32) (string, error)](t, l, "fail_text", opts...)
		two := imported[func(int32) (complex128, error)](t, l, "fail_struct", opts...)
		all.Go(func() {
			for i := range int32(2000) {
				e := i % 2 * i
				var want error
				if e != 0 {
					want = syscall.Errno(e)
				}
				n, err1 := number(e)
				x, err2 := float(e)
				s, err3 := text(e)
				c, err4 := two(e)
				equal(t, [...]any{n, x, s, c}, [...]any{-e, 0.5, "text", 1 + 2i})
				equal(t, [...]error{err1, err2, err3, err4, alone(e)}, [...]error{want, want, want, want, want})
				runtime.Gosched()
			}
		})
	}
	all.Wait()
}

func TestFunctionsAsArguments(t *testing.T) {
	l, oops := newLoader(t), errors.New("oops")
	sort := imported[func([]int32, uint, uint, func(a, b *int32) int32)](t, l, "qsort")
	values := []int32{3, 1, 2}
	sort(values, 3, 4, func(a, b *int32) int32 { return *a - *b })
	equal(t, [3]int32(values), [3]int32{1, 2, 3})

	m := loadC(t, l, `
		static void (*kept)(void);
		int keep(void (*f)(void)) { kept = f; if (f) f(); return f != 0; }
		void later(void) { kept(); }`)
	keep := bind[func(func()) int32](t, m, "keep")
	equal(t, keep(nil), 0)
	for range 70_000 { // more than there can be at one time
		keep(func() {})
	}
	fails(t, panicOf(func() { keep(func() { panic(oops) }) }), oops, "")
	fails(t, panicOf(bind[func()](t, m, "later")), nil, "passed for one call only")
}

func TestFreeCallback(t *testing.T) {
	l := newLoader(t)
	run := bind[func(uintptr) int32](t, loadC(t, l, "int run(int (*f)(void)) { return f(); }"), "run")
	var addr uintptr
	for i := range int32(300) {
		addr = must.Get(l.Callback(func() int32 {
			must.Do(l.FreeCallback(addr))
			return i
		}))
		equal(t, run(addr), i)
	}
	fails(t, panicOf(func() { run(addr) }), nil, "has been freed")
	fails(t, l.FreeCallback(addr), nil, "freed already")
	addr = must.Get(l.Callback(func() {}))
	fails(t, newLoader(t).FreeCallback(addr), nil, "not a callback of this loader")
	must.Do(l.Define("named", addr))
	fails(t, l.FreeCallback(addr), tenon.ErrInUse, "")
}

func TestStringsAndBuffers(t *testing.T) {
	m := loadC(t, newLoader(t), `
		#include <string.h>
		char **split(void) { static char *words[] = {"one", "", "three", 0}; return words; }
		int letters(char **all) { int n = 0; if (!all) return -1; while (*all) n += 10 + strlen(*all++); return n; }`)
	letters := bind[func([]string) int32](t, m, "letters")
	equal(t, letters([]string{"ab", "", "c"}), 33)
	equal(t, letters([]string{}), 0)
	equal(t, letters(nil), -1)
	fails(t, panicOf(func() { letters([]string{"a\x00b"}) }), nil, "NUL at byte 1")
	equal(t, strings.Join(tenon.GoStrings(bind[func() **byte](t, m, "split")()), ","), "one,,three")

	text := must.Get(tenon.CString("text"))
	data := must.Get(tenon.CBytes([]byte{1, 0, 2}))
	defer tenon.Free(text)
	defer tenon.Free(unsafe.Pointer(data))
	equal(t, tenon.GoString(uintptr(unsafe.Pointer(text))), "text")
	equal(t, string(tenon.GoBytes(data, 3)), "\x01\x00\x02")
	equal(t, tenon.GoString(uintptr(0)), "")
	equal(t, tenon.GoBytes((*byte)(nil), 3) == nil && tenon.GoStrings(nil) == nil, true)
	fails(t, errorOf(tenon.CString("a\x00b")), nil, "NUL at byte 1 of 3")
}

func TestTypesThatCannotCross(t *testing.T) {
	l := newLoader(t)
	m := loadC(t, l, "void f(void) {}")
	for want, fn := range map[string]any{
		"field In.Name holds string":         new(func(struct{ In struct{ Name string } })),
		"field F holds func()":               new(func() struct{ F [2]func() }),
		"type [2]int32, which cannot":        new(func([2]int32)),
		"which is empty":                     new(func(struct{})),
		"above the limit":                    new(func(struct{ _ [1 << 20]byte })),
		"in which parameter 1 has type chan": new(func(func(chan int))),
		"the result has type func()":         new(func() func()),
		"the result has type []string":       new(func() []string),
		"cannot be variadic":                 new(func(...point)),
		"has 2 results":                      new(func() (error, int)),
	} {
		fails(t, m.Bind("f", fn), nil, want)
	}
	fails(t, m.Bind("f", new(func(func())), tenon.Short), nil, "a Short function cannot call back")
	fails(t, errorOf(l.Callback(func() error { return nil })), nil, "the result has type error")
}

// These outgrow the room that the quick paths have, for words and for pointers.
func TestLargeStructs(t *testing.T) {
	type large struct {
		Pointers [20]*int32
		Bytes    [3001]byte
	}
	type plain struct{ Bytes [3001]byte }
	m := loadC(t, newLoader(t), `
		struct large { int *p[20]; char bytes[3001]; };
		struct plain { char bytes[3001]; };
		struct large pass(struct large (*f)(struct large), struct large l) { l.bytes[3000] += *l.p[19]; return f(l); }
		struct plain step(struct plain (*f)(struct plain), struct plain p) { p.bytes[3000]++; return f(p); }`)
	in := large{Pointers: [20]*int32{19: new(int32(2))}, Bytes: [3001]byte{3000: 1}}
	out := bind[func(func(large) large, large) large](t, m, "pass")(func(l large) large {
		growStack(500)
		return l
	}, in)
	equal(t, out, large{in.Pointers, [3001]byte{3000: 3}})
	step := bind[func(func(plain) plain, plain) plain](t, m, "step")
	equal(t, step(func(p plain) plain { return p }, plain{in.Bytes}).Bytes[3000], 2)
}

func TestStructResultSurvivesACallbackThatMovesTheStack(t *testing.T) {
	type wide struct{ A, B, C, D, E int64 }
	run := bind[func(func(), wide) wide](t, loadC(t, newLoader(t), `
		struct wide { long long a, b, c, d, e; };
		struct wide run(void (*f)(void), struct wide w) { f(); w.e += w.a; return w; }`), "run")
	done := make(chan wide)
	go func() { done <- run(func() { growStack(2000) }, wide{1, 2, 3, 4, 5}) }()
	equal(t, <-done, wide{1, 2, 3, 4, 6})
}

func TestNewKindsOfCallDoNotAllocate(t *testing.T) {
	type node struct {
		Context  [4]uint32
		ID, Tree *byte
	}
	l := newLoader(t)
	loadC(t, l, `
		#include <errno.h>
		struct node { unsigned context[4]; char *id, *tree; };
		struct point { float x, y; };
		struct node child(struct node n, struct point p) { n.context[3] = p.y; return n; }
		int visit(struct point (*f)(struct node), int e) { errno = e; return f((struct node){{7}}).x; }
		int add(int a, int b) { errno = a; return a + b; }`)
	child := imported[func(node, point) node](t, l, "child")
	quickChild := imported[func(node, point) node](t, l, "child", tenon.Short)
	visit := imported[func(func(node) point, int32) (int32, error)](t, l, "visit")
	add := imported[func(a, b int32) (int32, error)](t, l, "add")
	quickAdd := imported[func(a, b int32) int32](t, l, "add", tenon.Short)
	visitor := func(n node) point { return point{X: float32(n.Context[0])} }
	equal(t, testing.AllocsPerRun(100, func() {
		seven, _ := visit(visitor, 2)
		three, _ := add(1, 2)
		if child(node{}, point{1, 2}) != quickChild(node{}, point{1, 2}) || seven != 7 || three != quickAdd(1, 2) {
			t.Error("a result is wrong")
		}
	}), 0)
}

func TestShortCallsCannotCallBack(t *testing.T) {
	l := newLoader(t)
	must.Do(l.Define("back", func() {}))
	m := loadC(t, l, `void back(void); int run(int call, ...) { if (call) back(); return 1; }`)
	quick := imported[func(int32) int32](t, l, "run", tenon.Short)
	marked := imported[func(int32) (int32, error)](t, l, "run", tenon.Short)
	planned := imported[func(int32, string) int32](t, l, "run", tenon.Short)
	for _, run := range []func(int32){
		func(n int32) { quick(n) }, func(n int32) { _, _ = marked(n) }, func(n int32) { planned(n, "") },
	} {
		fails(t, panicOf(func() { run(1) }), tenon.ErrShort, "bound as Short called Go")
		growStack(100)
		run(0)
	}
	// The thread takes callbacks again, and short calls within them.
	inside := bind[func(func() int32) int32](t, loadC(t, l, "int inside(int (*f)(void)) { return f(); }"), "inside")
	equal(t, inside(func() int32 { return quick(0) }), 1)
	must.Do(m.Unload())
}

func TestUnloadOutlastsAShortCall(t *testing.T) {
	var state [2]atomic.Int32 // whether the call has begun, and has ended
	l := newLoader(t)
	m := loadC(t, l, `
		void slow(volatile int *state) { state[0] = 1; for (volatile int i = 0; i < 20000000; i++); state[1] = 1; }`)
	bound := imported[func(*[2]atomic.Int32)](t, l, "slow", tenon.Short)
	slow := func() { bound(&state) }
	var caller sync.WaitGroup
	caller.Go(slow)
	for state[0].Load() == 0 {
		runtime.Gosched()
	}
	must.Do(m.UnloadWhenIdle(context.Background()))
	equal(t, state[1].Load(), 1)
	caller.Wait()
	fails(t, panicOf(slow), tenon.ErrUnloaded, "")
}

// A signal would almost never find the loop in Go's code.
func TestCollectorStopsALoopOfShortCalls(t *testing.T) {
	l := newLoader(t)
	loadC(t, l, `void slow(void) { for (volatile int i = 0; i < 1000000; i++); }`)
	slow := imported[func()](t, l, "slow", tenon.Short)
	var (
		loop sync.WaitGroup
		done atomic.Bool
	)
	loop.Go(func() {
		for !done.Load() {
			slow()
		}
	})
	for range 20 {
		runtime.GC()
	}
	done.Store(true)
	loop.Wait()
}

// Every way of calling meets unloads, both those that succeed and those that are refused.
func TestEveryKindOfCallRacesUnloads(t *testing.T) {
	file := compileC(t, `const char *text(int n, ...) { for (volatile int i = 0; i < n; i++); return "text"; }`)
	for round := range 60 {
		l := newLoader(t)
		m := must.Get(l.Load(file))
		opts := [][]tenon.BindOption{nil, {tenon.Short}}[round%2]
		word := imported[func(int32) uintptr](t, l, "text", opts...)
		text := imported[func(int32) string](t, l, "text", opts...)
		errno, plain := imported[func(int32) error](t, l, "text", opts...), must.Get(m.Func("text"))
		calls := []func(){
			func() { word(50) }, func() { equal(t, text(50), "text") }, func() { must.Do(errno(50)) },
			func() { plain.Call(50) },
		}
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				fails(t, panicOf(func() {
					for {
						calls[round/2%4]()
					}
				}), tenon.ErrUnloaded, "")
			})
		}
		time.Sleep(100 * time.Microsecond)
		for try := 0; try < 20 && errors.Is(m.Unload(), tenon.ErrInUse); try++ {
			runtime.Gosched()
		}
		if slices.Contains(l.Modules(), m) {
			must.Do(m.UnloadWhenIdle(context.Background()))
		}
		callers.Wait()
	}
}

func init() {
	flag.BoolFunc("collect", "keep the collector running during all tests", func(string) error {
		go func() {
			for {
				runtime.GC()
			}
		}()
		return nil
	})
}

// Only the arguments lead to these objects, and then only the result, on each path that a call can take.
func TestArgumentsOutliveCollections(t *testing.T) {
	type box struct{ P *[4]int64 }
	l := newLoader(t)
	loadC(t, l, `void *pass(void *p, ...) { for (volatile int i = 0; i < 300; i++); return p; }`)
	var all sync.WaitGroup
	for _, opts := range [][]tenon.BindOption{nil, {tenon.Short}} {
		word := imported[func(*[4]int64) *[4]int64](t, l, "pass", opts...)
		errno := imported[func([]int64, int32) (*[4]int64, error)](t, l, "pass", opts...)
		planned := imported[func(box, string) *[4]int64](t, l, "pass", opts...)
		all.Go(func() {
			for i := range int64(20_000) {
				a := word(&[4]int64{i})
				b, _ := errno([]int64{i, 0, 0, 0}, 0)
				c := planned(box{&[4]int64{i}}, "")
				equal(t, [3]int64{word(a)[0], word(b)[0], word(c)[0]}, [3]int64{i, i, i})
			}
		})
	}
	all.Wait()
}

func goroutineID() string {
	buffer := make([]byte, 64)
	return string(bytes.Fields(buffer[:runtime.Stack(buffer, false)])[1])
}

// A thread that is bound keeps Go's signal stack between callbacks. When it ends, its goroutine
// serves another thread.
func TestThreadsOfCStayBound(t *testing.T) {
	spawn := bind[func(func()) int32](t, loadC(t, newLoader(t), `
		#include <pthread.h>
		#include <signal.h>
		static void *run(void *f) {
			stack_t stack;
			((void (*)(void))f)();
			sigaltstack(0, &stack);
			((void (*)(void))f)();
			return (void *)(long)!(stack.ss_flags & SS_DISABLE);
		}
		int spawn(void *f) {
			pthread_t thread;
			void *bound;
			pthread_create(&thread, 0, run, f);
			pthread_join(thread, &bound);
			return bound != 0;
		}`), "spawn")
	var lock sync.Mutex
	goroutines := map[string]bool{}
	for range 100 {
		equal(t, spawn(func() {
			lock.Lock()
			defer lock.Unlock()
			goroutines[goroutineID()] = true
		}), 1)
	}
	if len(goroutines) > 20 {
		t.Errorf("100 threads, one after another, took %d goroutines", len(goroutines))
	}
}
