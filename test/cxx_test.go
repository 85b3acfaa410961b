package test

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func loadCxx(t *testing.T, l *tenon.Loader, source string) *tenon.Module {
	t.Helper()
	return must.Get(l.Load(testenv.Compile(t, "g++ -O1", "module.cc", source)))
}

func TestThreadLocalModels(t *testing.T) {
	dialect := map[string]string{"amd64": "gnu2", "386": "gnu2", "arm64": "trad"}[runtime.GOARCH]
	for _, flags := range []string{
		"", "-fPIC", "-fPIC -ftls-model=local-dynamic", "-fPIC -ftls-model=initial-exec", "-fPIC -mtls-dialect=" + dialect,
	} {
		l := newLoader(t)
		must.Get(l.Load(testenv.Compile(t, "gcc -O2 "+flags, "owner.c", `__thread long padding = 1, shared[2] = {0, 100};`)))
		// An import cannot be local, and newer compilers let the flag beat an attribute.
		importer := testenv.Compile(t, "gcc -O2 "+strings.TrimSuffix(flags, "-ftls-model=local-dynamic"), "importer.c",
			`extern __thread long shared[2]; long next_shared(void) { return shared[1]++; }`)
		m := must.Get(l.Load(importer, testenv.Compile(t, "gcc -O2 "+flags, "user.c", `
			#include <pthread.h>
			long next_shared(void);
			static __thread int own = 10, zero;
			static const char text[] = "t";
			__thread const char *pointer = text;
			int bump(void) { return next_shared() + own++ + zero++ + (*pointer != 't'); }
			static void *thread(void *unused) { return (void *)(long)bump(); }
			int on_new_thread(void) {
				pthread_t t; void *result;
				pthread_create(&t, 0, thread, 0), pthread_join(t, &result);
				return (long)result;
			}`)))
		// Each goroutine holds its thread until all have one, so no two share.
		var running, finished sync.WaitGroup
		running.Add(4)
		for range 4 {
			finished.Go(func() {
				tenon.OnThread(func(tenon.Thread) {
					running.Done()
					running.Wait()
					for i := range int32(3) {
						equal(t, callInt(t, m, "bump"), 110+3*i)
						runtime.Gosched()
					}
					equal(t, callInt(t, m, "on_new_thread"), 110)
				})
			})
		}
		finished.Wait()
		must.Do(l.Close())
	}
}

// These relocations only make sense within a module. For an import they would give 0.
func TestRelocationsThatCannotReachAnImport(t *testing.T) {
	owner := compileC(t, `__thread long padding = 1, shared = 100; char sized[24];`)
	for want, source := range map[string]string{
		"own thread-local variables": "lea shared@tlsld(%rip), %rdi; call __tls_get_addr@plt; mov shared@dtpoff(%rax), %rax",
		"needs its size":             "mov $sized@size + 76, %eax",
	} {
		l := newLoader(t)
		user := testenv.Compile(t, "gcc", "user.s", ".globl get\nget: push %rcx\n"+source+"\npop %rcx; ret\n")
		together := must.Get(l.Load(user, owner))
		equal(t, callInt(t, together, "get"), 100)
		fails(t, errorOf(l.Load(user)), nil, want)
	}
}

// The unwinder searches every module's table, so one that is damaged must not reach it.
func TestDamagedUnwindTablesHarmNoOtherModule(t *testing.T) {
	l := newLoader(t)
	thrower := loadCxx(t, l, `extern "C" int run() { try { throw 7; } catch (int n) { return n; } }`)
	sound := testenv.Read(t, testenv.Compile(t, "g++ -O1 -fPIC", "other.cc", `void f(void (*g)()) { try { g(); } catch (...) {} }
		int h(int n) { return n; }`))
	table := must.Get(elf.NewFile(bytes.NewReader(sound))).Section(".eh_frame")
	for offset := range table.Size {
		for _, value := range []byte{0, 1, 0x50, 0x7f, 0x9b, 0xff} {
			damaged := slices.Clone(sound)
			damaged[table.Offset+offset] = value
			m := must.Get(l.LoadBytes("other.o", damaged))
			equal(t, callInt(t, thrower, "run"), 7)
			must.Do(m.Unload())
		}
	}
}

func TestStaticTLSRunsOut(t *testing.T) {
	const source = `__thread char big[100000]; int last(void) { return ++big[99999]; }`
	l := newLoader(t)
	fails(t, errorOf(l.Load(compileC(t, source))), nil, "needs 100000 bytes of static thread-local storage")
	fails(t, errorOf(l.Load(compileC(t, source))), nil, "-fPIC")
	equal(t, callInt(t, must.Get(l.Load(testenv.Compile(t, "gcc -fPIC", "big.c", source))), "last"), 1)
}

func TestErrno(t *testing.T) {
	m := loadC(t, newLoader(t), "#include <unistd.h>\nint fail(void) { return close(-1); }")
	tenon.OnThread(func(thread tenon.Thread) {
		thread.SetErrno(0)
		equal(t, callInt(t, m, "fail"), -1)
		runtime.Gosched()
		equal(t, thread.Errno(), syscall.EBADF)
	})
}

func TestExceptionsBetweenModules(t *testing.T) {
	const shared = `
		#include <mutex>
		#include <stdexcept>
		struct Custom : std::runtime_error { using runtime_error::runtime_error; };
		inline int &counter() { static int n; return n; }
		extern "C" void relay(void (*)()), fail();`
	l := newLoader(t)
	// C code that was loaded before anything could throw has to be unwound too.
	loadC(t, l, `volatile int after; void relay(void (*f)(void)) { f(); after++; }`)
	for range 3 { // stale unwind tables would be met on the next round
		thrower := loadCxx(t, l, shared+`void fail() { counter() += 40; throw Custom("from afar"); }`)
		catcher := loadCxx(t, l, shared+`
			extern "C" int run() {
				static std::once_flag once;
				try { relay(fail); } catch (const Custom &e) { std::call_once(once, [] { counter() += 2; }); }
				return counter();
			}`)
		equal(t, callInt(t, catcher, "run"), 42)
		must.Do(catcher.Unload())
		must.Do(thrower.Unload())
	}
}

func TestThreadLocalDestructors(t *testing.T) {
	j := newJournal(t)
	m := loadCxx(t, j.Loader, `
		#include <thread>
		extern "C" void note(const char *);
		struct Named { const char *name; ~Named() { note(name); } };
		thread_local Named local;
		Named global{"global"};
		extern "C" void name(const char *) { local.name = "caller"; }
		extern "C" void spawn() { std::thread([] { local.name = "spawned"; }).join(); }`)
	callInt(t, m, "spawn")
	j.says(t, "spawned")

	// This thread ends after the module has gone, and must not call into it.
	named, unloaded, ended := make(chan int), make(chan int), make(chan int)
	go func() {
		defer close(ended)
		runtime.LockOSThread()
		callInt(t, m, "name")
		close(named)
		<-unloaded
	}()
	<-named
	tenon.OnThread(func(tenon.Thread) {
		callInt(t, m, "name")
		must.Do(m.Unload())
	})
	close(unloaded)
	<-ended
	j.says(t, "caller global")
}

func TestThreadLocalModulesLeaveMemoryFlat(t *testing.T) {
	l := newLoader(t)
	object := testenv.Compile(t, "g++ -O1", "cycle.cc", `
		thread_local struct Counted { int n = 1; ~Counted() {} } local;
		extern "C" int run() { try { throw local.n; } catch (int n) { return n; } }`)
	staysFlat(t, 2000, func() {
		m := must.Get(l.Load(object))
		equal(t, callInt(t, m, "run"), 1)
		must.Do(m.Unload())
	})
}

func TestCrashNamesItsPlace(t *testing.T) {
	const variable = "TENON_TEST_CRASH"
	if object := os.Getenv(variable); object != "" {
		m := must.Get(newLoader(t).Load(object))
		var null *int
		fails(t, panicOf(func() { *null++ }), nil, "nil pointer") // Go still gets its own faults
		callInt(t, m, "crash")
	}
	object := compileC(t, `static __attribute__((noipa)) int inner(int *p) { return *p; } int crash(void) { return inner((int *)8) + 1; }`)
	cmd := exec.Command(os.Args[0], "-test.run=^TestCrashNamesItsPlace$")
	cmd.Env = append(os.Environ(), variable+"="+object)
	if got := must.Get(testenv.Observe(cmd)); !strings.HasPrefix(got.Stderr, "tenon: segmentation fault at inner+0x0 in "+object+", address 0x8\nSIGSEGV") {
		t.Errorf("got %+v", got)
	}
}
