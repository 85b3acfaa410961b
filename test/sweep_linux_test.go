package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tenon"
	"tenon/internal/native/syslib"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

var sweepEvery = flag.Int("every", 40, "try every `N`th of the system's libraries")

const sweepVariable = "TENON_TEST_SWEEP"

// TestMain lets the sweep load each library in a process of its own.
func TestMain(m *testing.M) {
	path := os.Getenv(sweepVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	l := must.Get(tenon.New())
	must.Get(l.Load(path))
	must.Do(l.Close())
	fmt.Print("loaded")
}

func succeeds(env []string, program string, args ...string) (string, bool) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	return string(output), err == nil
}

func loadAlone(t *testing.T, path string) {
	env := []string{sweepVariable + "=" + path}
	output, ok := succeeds(env, os.Args[0])
	// No running process has room for jemalloc's thread-locals, so the error's advice has to work.
	if advice := regexp.MustCompile(`GLIBC_TUNABLES=\S+`).FindString(output); advice != "" {
		t.Log("needs", advice)
		output, ok = succeeds(append(env, advice), os.Args[0])
	}
	if !ok || !strings.Contains(output, "loaded") {
		t.Fatalf("%s: %.600s", path, output)
	}
}

func TestSystemLibrariesLoad(t *testing.T) {
	opener := linkC(t, "#include <dlfcn.h>\nint main(int n, char **v) { return !dlopen(v[1], RTLD_NOW); }")
	empty := compileC(t, "int main(void) {}")
	var paths []string
	for _, pattern := range []string{"*.a", "*.so", "*.so.*"} {
		paths = append(paths, must.Get(filepath.Glob(filepath.Join(testenv.LibDir, pattern)))...)
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !must.Get(os.Lstat(path)).Mode().IsRegular() })
	var accepted, loaded atomic.Int32
	t.Cleanup(func() {
		t.Logf("of %d files, %d were tried and taken by gcc or dlopen, and %d of those by tenon",
			len(paths), accepted.Load(), loaded.Load())
	})
	for i := 0; i < len(paths); i += *sweepEvery {
		path := paths[i]
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			_, ok := succeeds(nil, opener, path)
			linked := filepath.Join(t.TempDir(), "linked")
			if strings.HasSuffix(path, ".a") {
				_, ok = succeeds(nil, "g++", "-o", linked, empty, "-Wl,--whole-archive", path, "-Wl,--no-whole-archive")
				if ok {
					_, ok = succeeds(nil, linked)
				}
			}
			if !ok {
				return
			}
			accepted.Add(1)
			loadAlone(t, path)
			// The system's own file is left to dlopen, so a copy tries tenon's loader.
			if name := filepath.Base(path); !strings.HasSuffix(name, ".a") && !syslib.IsRuntime(name) {
				copied := ownCopy(t, name)
				if _, ok := succeeds(nil, opener, copied); ok {
					loadAlone(t, copied)
				}
			}
			loaded.Add(1)
		})
	}
}
