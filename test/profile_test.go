package test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"tenon"
	"tenon/internal/native/host"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

const spinners = `
	#include <pthread.h>
	#define SPIN { for (volatile int i = 0; i < 2000000; i++); return 0; }
	int spin_called(void) SPIN
	int spin_short(void) SPIN
	int spin_never(void) SPIN
	static void *spin_thread(void *unused) { for (volatile int i = 0; i < 20000000; i++); return 0; }
	int spawn(void) { pthread_t t; pthread_create(&t, 0, spin_thread, 0); return pthread_join(t, 0); }`

// profileOf returns the profile's bytes, among which are the names of the functions that it has samples of.
func profileOf(work func()) string {
	var profile bytes.Buffer
	must.Do(pprof.StartCPUProfile(&profile))
	work()
	pprof.StopCPUProfile()
	return string(must.Get(io.ReadAll(must.Get(gzip.NewReader(&profile)))))
}

func TestProfilesNameCFunctions(t *testing.T) {
	for _, c := range []struct {
		function, want string
		opts           []tenon.BindOption
	}{
		{"spin_called", "spin_called", nil}, {"spin_short", "spin_short", []tenon.BindOption{tenon.Short}},
		{"spawn", "spin_thread", nil},
	} {
		var profile string
		// A busy machine may give few samples.
		for start := time.Now(); !strings.Contains(profile, c.want); {
			if time.Since(start) > 30*time.Second {
				t.Fatalf("no profile has %s", c.want)
			}
			l := newLoader(t)
			loadC(t, l, spinners)
			spin := imported[func() int32](t, l, c.function, c.opts...)
			profile = profileOf(func() {
				for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
					spin()
				}
				must.Do(l.Close()) // before the profile is written
			})
		}
		equal(t, strings.Contains(profile, "spin_never"), false)
	}
}

// The program sets its own after the load, as it must if tenon loads the functions.
func TestProfilerLeavesAProgramItsTraceback(t *testing.T) {
	const child = "TENON_TEST_OWN_TRACEBACK"
	if os.Getenv(child) == "" {
		testenv.Run(t, "env", child+"=1", os.Args[0], "-test.run=^"+t.Name()+"$")
		return
	}
	l := must.Get(tenon.New())
	m := loadC(t, l, spinners+"void own(void *unused) {}")
	own := host.Pointer(must.Get(m.Func("own")).Addr())
	runtime.SetCgoTraceback(0, own, nil, own)
	spin := bind[func() int32](t, m, "spin_called")
	profile := profileOf(func() {
		for range 100 {
			spin()
		}
	})
	equal(t, strings.Contains(profile, "spin_called"), false)
	runtime.SetCgoTraceback(0, own, nil, own) // which panics if they have changed
}
