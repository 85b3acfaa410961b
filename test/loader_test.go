package test

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestSources(t *testing.T) {
	main := testenv.Read(t, compileC(t, `int other(void); int run(void) { return other() + 1; }`))
	other := testenv.Read(t, compileC(t, `int other(void) { return 41; }`))
	files := fstest.MapFS{"lib/main.o": {Data: main}, "lib/other.o": {Data: other}}
	equal(t, callInt(t, must.Get(newLoader(t).LoadFS(files, "lib/main.o", "lib/other.o")), "run"), 42)

	m := must.Get(newLoader(t).LoadBytes("other.o", other))
	clear(other) // the module must not depend on the caller's bytes
	equal(t, callInt(t, m, "other"), 41)
}

func TestLookupOrder(t *testing.T) {
	l := newLoader(t)
	must.Do(l.Define("by_host", func() int32 { return 1 }))
	fails(t, l.Define("by_host", 0), tenon.ErrDuplicate, "by_host")
	older := loadC(t, l, `int by_host(void) { return 7; } int rand(void) { return 2; } int own(void) { return 7; }
		__attribute__((visibility("hidden"))) int getpid(void) { return -1; }`)
	loadC(t, l, `int rand(void) { return 3; }`)
	const user = `int by_host(void), rand(void), getpid(void); __attribute__((noipa)) int own(void) { return 4; }
		int run(void) { return 1000 * by_host() + 100 * rand() + 10 * own() + (getpid() > 0); }`
	m := loadC(t, l, user)
	equal(t, callInt(t, m, "run"), 1241)
	fails(t, errorOf(older.Func("getpid")), tenon.ErrUndefined, "hidden")

	fails(t, older.Unload(), tenon.ErrInUse, "by "+m.Name())
	must.Do(m.Unload())
	must.Do(older.Unload())
	equal(t, callInt(t, loadC(t, l, user), "run"), 1341)
}

func TestWithoutSystemLibraries(t *testing.T) {
	l := newLoader(t, tenon.WithoutSystemLibraries())
	object := compileC(t, `int getpid(void), atexit(void *); int run(void) { return getpid() + atexit(0); }`)
	var undefined *tenon.UndefinedError
	if _, err := l.Load(object); !errors.As(err, &undefined) || len(undefined.Symbols) != 2 || undefined.Symbols[0].NeededBy != "run" {
		t.Fatalf("got %v", err)
	}
	must.Do(l.Define("getpid", func() int32 { return 5 }))
	must.Do(l.Define("atexit", func() int32 { return 0 }))
	equal(t, callInt(t, must.Get(l.Load(object)), "run"), 5)
}

func TestFailedLoadChangesNothing(t *testing.T) {
	l := newLoader(t)
	provider := loadC(t, l, `int provided(void) { return 1; }`)
	broken := compileC(t, `int provided(void), missing(void); int offered(void) { return provided() + missing(); }`)
	fails(t, errorOf(l.Load(broken)), tenon.ErrUndefined, "missing")
	fails(t, errorOf(l.Load(compileC(t, `int offered(void); int run(void) { return offered(); }`))), tenon.ErrUndefined, "offered")
	must.Do(provider.Unload())
}

func TestUnload(t *testing.T) {
	l := newLoader(t)
	var events []string
	var m *tenon.Module
	must.Do(l.Define("note", func(s string) { events = append(events, s) }))
	must.Do(l.Define("reenter", func() { fails(t, m.Unload(), tenon.ErrInUse, "running call") }))
	m = loadC(t, l, `
		#include <stdlib.h>
		void note(const char *), reenter(void);
		static void handler(void) { note("atexit"); }
		__attribute__((constructor)) static void start(void) { note("start"); atexit(handler); }
		__attribute__((destructor)) static void stop(void) { note("stop"); }
		int run(void) { reenter(); return 1; }`)
	run, typed := must.Get(m.Func("run")), bind[func()](t, m, "run")
	run.Call()
	must.Do(m.Unload())
	equal(t, strings.Join(events, " "), "start atexit stop")

	fails(t, panicOf(func() { run.Call() }), tenon.ErrUnloaded, "module.o")
	fails(t, panicOf(typed), tenon.ErrUnloaded, "module.o")
	fails(t, errorOf(m.Func("run")), tenon.ErrUnloaded, "")
	fails(t, m.Unload(), tenon.ErrUnloaded, "")
	must.Do(l.Close())
	fails(t, errorOf(l.Load(m.Name())), tenon.ErrClosed, "")
}

func TestConstructorMayLoad(t *testing.T) {
	l := newLoader(t)
	inner := compileC(t, `int outer(void); int inner(void) { return outer() + 1; }`)
	var m *tenon.Module
	must.Do(l.Define("load_more", func() { m = must.Get(l.Load(inner)) }))
	loadC(t, l, `void load_more(void); int outer(void) { return 1; } __attribute__((constructor)) static void start(void) { load_more(); }`)
	equal(t, callInt(t, m, "inner"), 2)
}

func TestCallsRaceUnloads(t *testing.T) {
	l := newLoader(t)
	object := compileC(t, `static int n = 7; int get(void) { return *(volatile int *)&n; }`)
	var loaders sync.WaitGroup
	for range 4 {
		loaders.Go(func() {
			for range 100 {
				m := must.Get(l.Load(object))
				get := must.Get(m.Func("get"))
				var callers sync.WaitGroup
				for range 3 {
					callers.Go(func() {
						err := panicOf(func() {
							for range 200 {
								equal(t, int32(get.Call()), 7)
							}
						})
						if err != nil && !errors.Is(err, tenon.ErrUnloaded) {
							t.Error(err)
						}
					})
				}
				for errors.Is(m.Unload(), tenon.ErrInUse) {
					continue
				}
				callers.Wait()
			}
		})
	}
	loaders.Wait()
}

// TestDamagedObjects changes bytes at random. The undefined symbol, or the lack of
// any constructor, keeps damaged code from running.
func TestDamagedObjects(t *testing.T) {
	sound := testenv.Read(t, testenv.Compile(t, "gcc -O1 -fPIC -fcommon", "damaged.c", `
		int puts(const char *); int tentative; const char *names[] = {"a", "b"}; static int zeros[99];
		int run(int i) { return puts(names[i]) + tentative + zeros[i]++; }`))
	random, l, loaded := rand.New(rand.NewPCG(1, 2)), newLoader(t), 0
	for i := range 5000 {
		damaged := slices.Clone(sound)
		if i < len(sound) {
			damaged = damaged[:i]
		} else {
			damaged[random.IntN(len(damaged))] = []byte{0, 1, 0x7f, 0x80, 0xff}[random.IntN(5)]
		}
		_, _ = tenon.Inspect(tenon.Bytes("damaged.o", damaged))
		if m, err := l.LoadBytes("damaged.o", damaged); err == nil {
			loaded++
			must.Do(m.Unload())
		} else if !strings.Contains(err.Error(), "damaged.o") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	}
	if loaded == 0 || loaded > 5000-len(sound) {
		t.Errorf("%d loaded", loaded)
	}
}

func TestNoPageIsWritableAndExecutable(t *testing.T) {
	l := newLoader(t)
	must.Do(l.Define("callback", func() {}))
	must.Get(l.Load(testenv.Library(t, "libz.a")))
	if maps := string(must.Get(os.ReadFile("/proc/self/maps"))); strings.Contains(maps, " rwx") {
		t.Error(maps)
	}
}
