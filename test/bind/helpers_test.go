//go:build linux && amd64

package bind

import (
	"bytes"
	"go/format"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// command is the path of tenon.
var command string

func TestMain(m *testing.M) {
	dir := must.Get(os.MkdirTemp("", "tenon-bind-test"))
	command = filepath.Join(dir, "tenon")
	if err := testenv.Build("./cmd/tenon", "amd64", command); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	must.Do(os.RemoveAll(dir))
	os.Exit(status)
}

// A module is a user's, in a temporary folder.
type module struct {
	*testing.T
	dir     string
	machine testenv.Machine
}

var tenonPath = reflect.TypeFor[tenon.Loader]().PkgPath()

// newModule starts with a copy of a folder of testdata, or with nothing.
func newModule(t *testing.T, machine testenv.Machine, folder string) module {
	m := module{t, t.TempDir(), machine}
	testenv.Need(t, strings.Fields(machine.Compiler("gcc"))[0])
	if folder != "" {
		must.Do(os.CopyFS(m.dir, os.DirFS(filepath.Join("testdata", folder))))
	}
	root := testenv.Root()
	requirements := strings.SplitN(string(testenv.Read(t, filepath.Join(root, "go.mod"))), "\n", 2)[1]
	m.write("go.mod", "module user\n"+requirements+"require "+tenonPath+" v0.0.0\nreplace "+tenonPath+" => "+root+"\n")
	m.write("go.sum", string(testenv.Read(t, filepath.Join(root, "go.sum"))))
	return m
}

func (m module) path(name string) string { return filepath.Join(m.dir, name) }

func (m module) read(name string) string { return string(testenv.Read(m.T, m.path(name))) }

func (m module) write(name, content string) {
	must.Do(os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	must.Do(os.WriteFile(m.path(name), []byte(content), 0o644))
}

// try runs a tool in the module's folder.
func (m module) try(program string, args ...string) testenv.Outcome {
	m.Helper()
	testenv.Need(m.T, program)
	cmd := exec.Command(program, args...)
	cmd.Dir = m.dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+m.machine.GOARCH, "CC=")
	return must.Get(testenv.Observe(cmd))
}

func (m module) run(program string, args ...string) string {
	m.Helper()
	outcome := m.try(program, args...)
	if outcome.Status != testenv.Success {
		m.Fatalf("%s %s: %s\n%s%s", program, strings.Join(args, " "), outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout
}

// compile runs the machine's gcc or g++.
func (m module) compile(commandLine string) {
	m.Helper()
	words := strings.Fields(m.machine.Compiler(commandLine))
	m.run(words[0], words[1:]...)
}

// bind generates a package, which gofmt must leave alone, and returns its Go file.
func (m module) bind(dir string, args ...string) string {
	m.Helper()
	m.run(command, append([]string{"bind", "-o", dir}, args...)...)
	source := []byte(m.read(dir + "/tenon_linux_" + m.machine.GOARCH + ".go"))
	if !bytes.Equal(must.Get(format.Source(source)), source) {
		m.Errorf("gofmt would change package %s", dir)
	}
	return string(source)
}

// start runs one of the module's programs with no compiler, and no folder to write to.
func (m module) start(program string, args ...string) testenv.Outcome {
	m.Helper()
	cmd := m.machine.Command(m.T, m.path(program), args...)
	cmd.Env = []string{"PATH=/nonexistent", "HOME=/nonexistent", "TMPDIR=/nonexistent"}
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+m.path("lib"))
	return must.Get(testenv.Observe(cmd))
}

// build builds with nothing but Go on the PATH.
func (m module) build(args ...string) {
	m.Helper()
	bin := filepath.Join(strings.TrimSpace(m.run("go", "env", "GOROOT")), "bin")
	m.run("env", append([]string{"PATH=" + bin, "go"}, args...)...)
}

// test builds and runs the tests of the module's top folder.
func (m module) test(args ...string) {
	m.Helper()
	m.build("test", "-c", "-vet=off", "-o", "tests")
	m.passes("tests", args...)
}

func (m module) passes(program string, args ...string) {
	m.Helper()
	got := m.start(program, append([]string{"-test.v", "-test.timeout=5m"}, args...)...)
	if got.Status != testenv.Success || !strings.Contains(got.Stdout, "--- PASS") {
		m.Fatalf("%s\n%s%s", got.Status, got.Stdout, got.Stderr)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}
