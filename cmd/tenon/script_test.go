package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"tenon/internal/testenv"
)

// binary is the command under test, built as it is released.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "tenon-test")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "tenon")
	if err := testenv.Build("./cmd/tenon", runtime.GOARCH, binary); err != nil {
		log.Panic(err)
	}
	m.Run()
}

// scriptCommands are tenon's additions to the script language. Other test files
// may add to them from an init function.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	// need THING...: skips unless these programs and absolute paths exist.
	"need": func(ts *testscript.TestScript, _ bool, args []string) {
		testenv.Need(ts.Value(testKey{}).(testscript.T), args...)
	},
	// status N PROGRAM ARG...: exec, with the exit status N.
	"status": func(ts *testscript.TestScript, _ bool, args []string) {
		got, exit := 0, new(exec.ExitError)
		if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
			got = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if strconv.Itoa(got) != args[0] {
			ts.Fatalf("exit status %d, want %s", got, args[0])
		}
	},
	// aslinked DRIVER FILE... [-- ARG...]: tenon run behaves as the files do when the
	// compiler driver links them. Its output can then be matched.
	"aslinked": func(ts *testscript.TestScript, _ bool, args []string) {
		files, programArgs := args[1:], []string(nil)
		if dash := slices.Index(files, "--"); dash >= 0 {
			files, programArgs = files[:dash], files[dash+1:]
		}
		before := []string{"-o", "linked", "-rdynamic", "-Wl,-rpath,$ORIGIN", "-Wl,--start-group"}
		after := []string{"-Wl,--end-group", "-lm"}
		ts.Check(ts.Exec(args[0], slices.Concat(before, files, after)...))
		observe := func(program string, args ...string) testenv.Outcome {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Dir = ts.MkAbs(".")
			outcome, err := testenv.Observe(cmd)
			ts.Check(err)
			return outcome
		}
		want := observe("./linked", programArgs...)
		got := observe(binary, append([]string{"run"}, args[1:]...)...)
		// A crash is named, which is the one difference that is meant.
		if named := crashLine.FindString(got.Stderr); named != "" && strings.HasPrefix(want.Status, "signal") {
			got.Stderr = strings.TrimSuffix(got.Stderr, named)
			_, _ = ts.Stderr().Write([]byte(named))
		}
		if got != want {
			ts.Fatalf("tenon run gave %+v\nlinked, it gives %+v", got, want)
		}
		_, _ = ts.Stdout().Write([]byte(got.Stdout + got.Status + "\n"))
	},
}

var crashLine = regexp.MustCompile(`tenon: [a-z ]+ (at|in a call from) .*\n$`)

type testKey struct{}

// TestScripts runs each folder under testdata/script. A script sees $LIB, Debian's
// library folder, and $REPO, the top of this repository.
func TestScripts(t *testing.T) {
	dirs, err := filepath.Glob("testdata/script/*")
	if err != nil || len(dirs) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir:  dir,
				Cmds: scriptCommands,
				Setup: func(env *testscript.Env) error {
					env.Values[testKey{}] = env.T()
					env.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+env.Getenv("PATH"))
					env.Setenv("TENON", binary)
					env.Setenv("LIB", testenv.LibDir)
					env.Setenv("REPO", testenv.Root())
					env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
					return nil
				},
			})
		})
	}
}
