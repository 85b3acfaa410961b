package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/trace"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// inChild runs body in a process of its own, with the files that prepare has made here.
func inChild(t *testing.T, prepare func() []string, body func(files []string)) testenv.Outcome {
	t.Helper()
	const variable = "TENON_TEST_CHILD"
	if files, isChild := os.LookupEnv(variable); isChild {
		body(strings.Fields(files))
		syscall.Exit(map[bool]int{true: 1}[t.Failed()]) // with -race, os.Exit would call C's exit
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), variable+"="+strings.Join(prepare(), " "))
	outcome := must.Get(testenv.Observe(cmd))
	for strings.HasPrefix(outcome.Stdout, "=== RUN") {
		_, outcome.Stdout, _ = strings.Cut(outcome.Stdout, "\n")
	}
	return outcome
}

func isMapped(m *tenon.Module) bool {
	addr, _ := m.Bounds()
	_, _, errno := syscall.Syscall(unix.SYS_MSYNC, uintptr(addr), 1, unix.MS_ASYNC)
	return errno == 0
}

func TestNoDeleteStays(t *testing.T) {
	const source = `void note(void); int entry(void) { return 4; }
		__attribute__((destructor)) static void stop(void) { note(); }`
	l, stopped := must.Get(tenon.New()), false
	must.Do(l.Define("note", func() { stopped = true }))
	m := must.Get(l.Load(sharedC(t, source, "-Wl,-z,nodelete")))
	must.Do(l.Close())
	equal(t, isMapped(m) && !stopped, true)
}

func TestGlibOutlivesItsLoader(t *testing.T) {
	glib := testenv.Library(t, "libglib-2.0.so.0")
	got := inChild(t, func() []string { return nil }, func([]string) {
		for _, source := range []tenon.Source{tenon.Bytes("glib.so", testenv.Read(t, glib)), tenon.File(glib)} {
			l := must.Get(tenon.New())
			self := bind[func() uintptr](t, must.Get(l.LoadSources(source)), "g_thread_self")
			task := make(chan string)
			var onThread func()
			onThread = func() {
				runtime.LockOSThread() // so that the thread ends with the goroutine
				if syscall.Gettid() == os.Getpid() {
					go onThread()
					select {}
				}
				self()
				must.Do(l.Close())
				task <- fmt.Sprint("/proc/self/task/", syscall.Gettid())
			}
			go onThread()
			path := <-task
			eventually(t, func() bool { return errorOf(os.Stat(path)) != nil })
		}
	})
	equal(t, got, testenv.Outcome{Status: testenv.Success})
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}

func TestPagesStayWhileTheProcessLeadsIntoThem(t *testing.T) {
	const common = `
		#include <pthread.h>
		#include <signal.h>
		#include <thread>
		#include <threads.h>
		#include <unistd.h>
		extern "C" { bool wanted(); int helper(); }
		static void work() { while (wanted() && helper()) usleep(100); }
		static pthread_t id; static pthread_key_t key;
		extern "C" void release() { signal(SIGUSR2, SIG_IGN); if (key) pthread_key_delete(key); }
		extern "C" void entry() {`
	for name, hold := range map[string]string{
		"pthread": `pthread_create(&id, 0, [](void *) -> void * { work(); pthread_exit(0); }, 0);
			pthread_detach(id);`,
		"C11":         `thrd_create(&id, [](void *) { work(); return 0; }, 0); thrd_detach(id);`,
		"std::thread": `std::thread(work).detach();`,
		"signal":      `signal(SIGUSR2, [](int) { helper(); });`,
		"key":         `pthread_key_create(&key, [](void *) { helper(); });`,
	} {
		t.Run(name, func(t *testing.T) {
			l, stop := must.Get(tenon.New()), make(chan struct{})
			must.Do(l.Define("wanted", func() bool {
				select {
				case <-stop:
					return false
				default:
					return true
				}
			}))
			helper := loadC(t, l, `int helper(void) { return 1; }`)
			source := common + hold + "}"
			m := must.Get(l.Load(testenv.Compile(t, "g++", "holds.cc", source)))
			release := must.Get(m.Func("release")).Addr()
			callInt(t, m, "entry")
			must.Do(l.Close())
			equal(t, isMapped(m) && isMapped(helper), true)

			other := loadC(t, newLoader(t), `void call(void (*f)(void)) { f(); }`)
			must.Get(other.Func("call")).Call(release)
			close(stop)
			eventually(t, func() bool {
				must.Do(must.Get(tenon.New()).Close())
				return !isMapped(m) && !isMapped(helper)
			})
		})
	}
}

func TestAThreadThatADestructorJoinsHoldsNothing(t *testing.T) {
	m := must.Get(newLoader(t).Load(testenv.Compile(t, "g++ -std=c++20", "joins.cc", `
		#include <thread>
		std::jthread worker([](std::stop_token stop) { while (!stop.stop_requested()) std::this_thread::yield(); });`)))
	must.Do(m.Unload())
	equal(t, isMapped(m), false)
}

func TestStaticStorageIsReused(t *testing.T) {
	const source = `__thread int first = N; __thread char rest[SIZE];
		int fresh(void) { int was = rest[SIZE - 1] ? -1 : first; first = rest[SIZE - 1] = 99; return was; }
		#include <pthread.h>
		static void *run(void *result) { *(int *)result = fresh(); return 0; }
		int on_new_thread(void) { pthread_t t; int n; pthread_create(&t, 0, run, &n); pthread_join(t, 0); return n; }`
	var paths []string
	for n, size := range []int{64, 40, 500} {
		paths = append(paths, testenv.Compile(t, fmt.Sprintf("gcc -DN=%d -DSIZE=%d", n+1, size), "tls.c", source))
	}
	// Each of these threads has been written to by every module before.
	jobs := []chan func(){make(chan func()), make(chan func()), make(chan func())}
	for _, queue := range jobs {
		defer close(queue)
		go tenon.OnThread(func(tenon.Thread) {
			for job := range queue {
				job()
			}
		})
	}
	l := newLoader(t)
	old := must.Get(l.Load(paths[0]))
	for i := range 300 {
		m, want := must.Get(l.Load(paths[i%3])), int32(i%3+1)
		must.Do(old.Unload())
		var done sync.WaitGroup
		for _, queue := range jobs {
			done.Add(1)
			queue <- func() {
				defer done.Done()
				equal(t, callInt(t, m, "fresh"), want)
			}
		}
		done.Wait()
		equal(t, callInt(t, m, "on_new_thread"), want)
		old = m
	}
}

func TestUnloadWhenIdle(t *testing.T) {
	l, entered, leave := newLoader(t), make(chan bool), make(chan bool)
	must.Do(l.Define("block", func() {
		entered <- true
		<-leave
	}))
	m := loadC(t, l, `void block(void); int slow(void) { block(); return 1; } int quick(void) { return 2; }`)
	slow, quick, result := bind[func() int32](t, m, "slow"), bind[func() int32](t, m, "quick"), make(chan int32)
	go func() { result <- slow() }()
	<-entered
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	fails(t, m.UnloadWhenIdle(ctx), context.Canceled, "running call")
	equal(t, quick(), 2)

	unloaded := make(chan error)
	go func() { unloaded <- m.UnloadWhenIdle(t.Context()) }()
	eventually(t, func() bool { return errors.Is(panicOf(func() { quick() }), tenon.ErrUnloaded) })
	equal(t, isMapped(m), true)
	close(leave)
	equal(t, <-result, 1)
	equal(t, <-unloaded, nil)
	equal(t, isMapped(m), false)
}

func TestPanicsThroughCUnderTheTracer(t *testing.T) {
	got := inChild(t, func() []string {
		return []string{testenv.Compile(t, "gcc -O2", "calls.c", `void back(void), absent(void);
			int calls(void) { __asm__ volatile("" ::: "memory"); back(); return 1; }
			int pending(void) { absent(); return 1; }`)}
	}, func(files []string) {
		l := newLoader(t)
		must.Do(l.Define("back", func() { panic(io.EOF) }))
		m := must.Get(l.LoadWith(tenon.LoadOptions{AllowPending: true}, tenon.File(files[0])))
		runtime.SetBlockProfileRate(1)
		must.Do(trace.Start(io.Discard))
		for range 200 {
			for _, name := range []string{"calls", "pending"} {
				equal(t, panicOf(func() {
					defer func() {
						runtime.GC()
						<-time.After(time.Microsecond)
					}()
					callInt(t, m, name)
				}) != nil, true)
			}
		}
	})
	equal(t, got, testenv.Outcome{Status: testenv.Success})
}

func TestOutputAndExitAreThoseOfAProgram(t *testing.T) {
	const source = `
		#include <stdio.h>
		#include <stdlib.h>
		static void handler(void) { printf("handler "); }
		__attribute__((destructor(101))) static void last(void) { printf("last"); }
		__attribute__((destructor)) static void first(void) { printf("first "); }
		int say(void) { puts("line"); return printf("part "); }
		int main(void) { atexit(handler); say(); exit(3); }`
	for _, kind := range []string{"object", "shared"} {
		for _, entry := range []string{"say", "main"} {
			t.Run(kind+"-"+entry, func(t *testing.T) {
				got := inChild(t, func() []string {
					if kind == "object" {
						return []string{compileC(t, source)}
					}
					return []string{sharedC(t, source)}
				}, func(files []string) { callInt(t, must.Get(newLoader(t).Load(files[0])), entry) })
				want := testenv.Outcome{Stdout: "line\npart ", Status: testenv.Success}
				if entry == "main" {
					want = testenv.Try(t, linkC(t, source))
				}
				equal(t, got, want)
			})
		}
	}
}

func TestACrashInTheCLibraryNamesItsCaller(t *testing.T) {
	for entry, want := range map[string]string{"copies": "segmentation fault", "frees": "abort"} {
		t.Run(entry, func(t *testing.T) {
			got := inChild(t, func() []string {
				return []string{testenv.Compile(t, "gcc -w -fno-builtin", "bad.c", `
					#include <stdlib.h>
					#include <string.h>
					void copies(void) { memcpy((void *)16, "x", 1); }
					void frees(void) { void *p = malloc(9); free(p); free(p); }`)}
			}, func(files []string) { callInt(t, must.Get(newLoader(t).Load(files[0])), entry) })
			if !strings.Contains(got.Stderr, "tenon: "+want+" in a call from "+entry+"+0x") {
				t.Errorf("got %.500s", got.Stderr)
			}
		})
	}
}

func TestUnderAPolicyAgainstMakingCode(t *testing.T) {
	if _, err := unix.PrctlRetInt(unix.PR_GET_MDWE, 0, 0, 0, 0); err != nil {
		t.Skip("PR_SET_MDWE needs Linux 6.3")
	}
	got := inChild(t, func() []string {
		return []string{compileC(t, `void f(void) {}`), sharedC(t, `int back(int); __thread int n = 1;
			int entry(void) { return back(n); } __attribute__((destructor)) static void stop(void) { back(0); }`),
			sharedC(t, `static int five(void) { return 5; } static void *choose(void) { return five; }
			int entry(void) __attribute__((ifunc("choose")));`)}
	}, func(files []string) {
		must.Do(unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0))
		l, calls := newLoader(t), 0
		for range 2047 { // so that the last thunk is the one to be called
			must.Get(l.Callback(func() {}))
		}
		must.Do(l.Define("back", func(n int32) int32 {
			calls++
			return n + 1
		}))
		fails(t, errorOf(l.Callback(func() {})), nil, "2048")
		fails(t, errorOf(l.Load(files[0])), nil, "policy forbids making memory executable (PR_SET_MDWE")
		m := must.Get(l.Load(files[1]))
		equal(t, callInt(t, m, "entry"), 2)
		must.Do(m.Unload())
		equal(t, calls, 2)
		equal(t, callInt(t, must.Get(l.Load(files[2])), "entry"), 5)
	})
	equal(t, got, testenv.Outcome{Status: testenv.Success})
}
