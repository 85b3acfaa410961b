// Package testenv finds and runs the tools that tests compare tenon with.
package testenv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// LibDir is where Debian keeps the libraries that the tests load.
const LibDir = "/usr/lib/x86_64-linux-gnu"

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Skipper is the part of testing.TB that a test script has too.
type Skipper interface {
	Skip(...any)
	Fatal(...any)
}

// Missing skips the test, or fails it under make test, which installs everything.
func Missing(t Skipper, what string) {
	if os.Getenv("TENON_TEST_STRICT") != "" {
		t.Fatal("missing: " + what)
	}
	t.Skip("missing: " + what + "; make test installs it")
}

// Need calls Missing unless each thing is a program on the PATH or an absolute
// path that exists.
func Need(t Skipper, things ...string) {
	for _, thing := range things {
		_, err := exec.LookPath(thing)
		if filepath.IsAbs(thing) {
			_, err = os.Stat(thing)
		}
		if err != nil {
			Missing(t, thing)
		}
	}
}

// Library returns the path of one of Debian's libraries.
func Library(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(LibDir, name)
	Need(t, path)
	return path
}

// Outcome is all that a finished process shows.
type Outcome struct {
	Stdout, Stderr string
	// Status is as in "exit status 3" or "signal: aborted".
	Status string
}

// Success is the Status of a process that exited with 0.
const Success = "exit status 0"

// Observe runs a command to its end. It fails only if it cannot be started.
func Observe(cmd *exec.Cmd) (Outcome, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return Outcome{}, err
	}
	return Outcome{stdout.String(), stderr.String(), strings.TrimSuffix(cmd.ProcessState.String(), " (core dumped)")}, nil
}

// Try runs a program, which may fail.
func Try(t testing.TB, program string, args ...string) Outcome {
	t.Helper()
	Need(t, program)
	outcome, err := Observe(exec.Command(program, args...))
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

// Run runs a program, which must succeed, and returns its standard output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	outcome := Try(t, program, args...)
	if outcome.Status != Success {
		t.Fatalf("%s %s: %s\n%s%s", program, strings.Join(args, " "), outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout
}

// Write puts a file in a new temporary folder and returns its path.
func Write(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Read returns a file's contents.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Compile builds an object from a source file of that name and content. The
// compiler may carry flags, as in "gcc -O2 -fPIC". Plain gcc and g++ build for This.
func Compile(t testing.TB, compiler, name, source string) string {
	t.Helper()
	path := Write(t, name, []byte(source))
	object := strings.TrimSuffix(path, filepath.Ext(path)) + ".o"
	words := strings.Fields(This().Compiler(compiler))
	Run(t, words[0], append(words[1:], "-c", "-o", object, path)...)
	return object
}

// Build builds a main package of this repository without cgo, for Linux on goarch.
func Build(pkg, goarch, output string) error {
	cmd := exec.Command("go", "build", "-o", output, pkg)
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+goarch)
	if out, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	return nil
}

// CopyModule copies one of the repository's nested modules to a new folder, where it still
// builds with this tenon.
func CopyModule(name, to string) error {
	if err := os.CopyFS(to, os.DirFS(filepath.Join(Root(), name))); err != nil {
		return err
	}
	path := filepath.Join(to, "go.mod")
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	content = bytes.Replace(content, []byte(" => ../..\n"), []byte(" => "+strconv.Quote(Root())+"\n"), 1)
	return os.WriteFile(path, content, 0o644)
}
