package test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func loadPending(t *testing.T, l *tenon.Loader, compiler, source string) *tenon.Module {
	t.Helper()
	return must.Get(l.LoadWith(tenon.LoadOptions{AllowPending: true}, tenon.File(testenv.Compile(t, compiler, "waiting.c", source))))
}

func TestPendingReferences(t *testing.T) {
	compilers := []string{"gcc -O1", "gcc -O1 -fPIC", "gcc -O1 -fPIC -fno-plt"}
	switch testenv.This() {
	case testenv.MIPSLE:
		compilers = compilers[:1]
	case testenv.ARM64, testenv.I386: // there, a call through the GOT is a call to the address
		compilers = compilers[:2]
	}
	for _, compiler := range compilers {
		l := newLoader(t)
		m := loadPending(t, l, compiler, `
			int function(void), optional(void) __attribute__((weak));
			extern char bytes[];
			char *kept = bytes + 0x12345, *replaced = bytes, *const constant = bytes + 2;
			int (*volatile pointer)(void) = function;
			int call(void) { return function(); }
			int is_null(void) { return pointer == 0; }
			int if_there(void) { return optional ? optional() : -1; }
			int replace(void) { replaced = "x"; return 0; }
			int read(void) { return *kept + bytes[0x18765] + **(char *volatile const *)&constant + *replaced; }`)
		equal(t, fmt.Sprint(l.Pending()), fmt.Sprintf("[{bytes %[1]s false} {function %[1]s false} {optional %[1]s true}]", m.Name()))
		equal(t, callInt(t, m, "is_null"), 1)
		equal(t, callInt(t, m, "if_there"), -1)
		fails(t, panicOf(func() { callInt(t, m, "call") }), tenon.ErrPending, "call to function")
		callInt(t, m, "replace")

		must.Do(l.Define("optional", func() int32 { return 8 }))
		provider := loadC(t, l, `char bytes[0x20000] = {[2] = 1, [0x12345] = 2, [0x18765] = 4}; int function(void) { return 9; }`)
		equal(t, len(l.Pending()), 0)
		equal(t, callInt(t, m, "is_null"), 0)
		equal(t, callInt(t, m, "if_there"), 8)
		equal(t, callInt(t, m, "call"), 9)
		equal(t, callInt(t, m, "read"), 7+'x')
		fails(t, provider.Unload(), tenon.ErrInUse, "waiting.o")

		// References go with their module.
		must.Do(loadPending(t, l, compiler, `int gone(void); int f(void) { return gone(); }`).Unload())
		equal(t, len(l.Pending()), 0)
		must.Do(l.Define("gone", 0x1000))
	}
}

func TestPatchingWhileRunning(t *testing.T) {
	const count = 40
	var source strings.Builder
	for i := range count {
		fmt.Fprintf(&source, "int f%d(void) __attribute__((weak));\n", i)
	}
	source.WriteString("int sum(void) { int n = 0;")
	for i := range count {
		fmt.Fprintf(&source, "if (f%d) n += f%[1]d();", i)
	}
	l := newLoader(t)
	sum := must.Get(loadPending(t, l, "gcc -O1", source.String()+"return n; }").Func("sum"))
	one := must.Get(loadC(t, l, `int one(void) { return 1; }`).Func("one"))

	var runners sync.WaitGroup
	var defined atomic.Int32
	for range 2 {
		runners.Go(func() {
			for least := int32(0); least < count; {
				least = defined.Load()
				if got := int32(sum.Call()); got < least || got > count {
					t.Errorf("got %d after %d definitions", got, least)
					return
				}
			}
		})
	}
	for i := range count {
		must.Do(l.Define(fmt.Sprint("f", i), one))
		defined.Add(1)
	}
	runners.Wait()
}
