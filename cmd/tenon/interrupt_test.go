//go:build linux && amd64

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestInterruptLeavesNoTemporaryFile(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "clang-19")
	library := must.Get(filepath.Glob(testenv.LibDir + "/libLLVM*.so*"))[0]
	source := testenv.Write(t, "slow.c", []byte(`#include "pipe"`))
	must.Do(syscall.Mkfifo(filepath.Dir(source)+"/pipe", 0o600))
	defer func() { // lets the compiler go
		if pipe, err := os.OpenFile(filepath.Dir(source)+"/pipe", os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			pipe.Close()
		}
	}()
	for signal, args := range map[syscall.Signal][]string{
		syscall.SIGINT:  {"stubs", "-o", "out.a", library},
		syscall.SIGTERM: {"flat", "--target", "x86_64-linux-gnu", "-o", "out.a", source},
	} {
		caught := false
		for tries := 0; tries < 20 && !caught; tries++ { // a run may be over too soon
			dir := t.TempDir()
			temporaries := func() []string { return must.Get(filepath.Glob(dir + "/*tenon-*")) }
			cmd := exec.Command(binary, args...)
			cmd.Dir = dir
			cmd.Env = append(os.Environ(), "TMPDIR="+dir)
			must.Do(cmd.Start())
			for start := time.Now(); len(temporaries()) == 0 && time.Since(start) < time.Minute; {
				if _, err := os.Stat(dir + "/out.a"); err == nil {
					break
				}
				time.Sleep(200 * time.Microsecond)
			}
			must.Do(cmd.Process.Signal(signal))
			_ = cmd.Wait()
			_, err := os.Stat(dir + "/out.a")
			caught = err != nil && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == signal
			if left := temporaries(); len(left) > 0 {
				t.Fatalf("%s left %v", args[0], left)
			}
		}
		if !caught {
			t.Errorf("%s was never ended by %v", args[0], signal)
		}
	}
}

func TestEndlessInputTakesLittleMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "zstd")
	bomb := filepath.Join(t.TempDir(), "a.ko.zst")
	testenv.Run(t, "sh", "-c", `head -c 600M /dev/zero | zstd -1 >"$0"`, bomb)
	for _, path := range []string{"/dev/zero", bomb} {
		cmd := exec.Command(binary, "inspect", path)
		out, _ := cmd.CombinedOutput()
		mebibytes := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
		if !strings.Contains(string(out), "limit of 512 MiB") || mebibytes > 640 {
			t.Errorf("%s took %d MiB: %s", path, mebibytes, out)
		}
	}
}
