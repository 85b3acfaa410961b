//go:build linux && amd64

package stubs_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/stubs"
)

// A toolchain builds and runs programs for one machine with one linker, in a folder
// of its own.
type toolchain struct {
	*testing.T
	dir, machine, triple, linker string
	emulator                     []string
}

const lldDir = "/usr/lib/llvm-19/bin"

func eachToolchain(t *testing.T, test func(c *toolchain)) {
	for _, machine := range []string{"x86-64", "aarch64"} {
		for _, linker := range []string{"bfd", "lld"} {
			t.Run(machine+"/"+linker, func(t *testing.T) { test(newToolchain(t, machine, linker)) })
		}
	}
}

func newToolchain(t *testing.T, machine, linker string) *toolchain {
	t.Parallel()
	c := &toolchain{T: t, dir: t.TempDir(), machine: machine, triple: "x86_64-linux-gnu", linker: linker}
	if machine == "aarch64" {
		c.triple, c.emulator = "aarch64-linux-gnu", []string{"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"}
		testenv.Need(t, c.emulator[0])
	}
	testenv.Need(t, c.triple+"-gcc", c.triple+"-g++", lldDir+"/ld.lld")
	c.check(os.CopyFS(c.dir, os.DirFS("testdata")))
	return c
}

func (c *toolchain) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *toolchain) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.dir, name)
}

func (c *toolchain) write(name, content string) {
	c.check(os.WriteFile(c.path(name), []byte(content), 0o644))
}

func (c *toolchain) try(args ...string) testenv.Outcome {
	c.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.dir
	outcome, err := testenv.Observe(cmd)
	c.check(err)
	return outcome
}

// cc runs the compiler driver. A linker's warning fails the test.
func (c *toolchain) cc(line string) {
	c.Helper()
	driver := "-gcc"
	if strings.Contains(line, ".cc") {
		driver = "-g++"
	}
	flags := []string{c.triple + driver, "-O1", "-B", lldDir, "-fuse-ld=" + c.linker, "-Wl,--fatal-warnings,-rpath,$ORIGIN"}
	if outcome := c.try(append(flags, strings.Fields(line)...)...); outcome.Status != testenv.Success {
		c.Fatalf("%s: %s", line, outcome.Stderr)
	}
}

// stubs writes stubs.a, stubs.h and stubs.map.
func (c *toolchain) stubs(o stubs.Options, inputs ...string) *stubs.Archive {
	c.Helper()
	for i := range inputs {
		inputs[i] = c.path(inputs[i])
	}
	spec, err := stubs.Read(inputs...)
	c.check(err)
	o.Machine = c.machine
	archive, err := spec.Build(o)
	c.check(err)
	var b bytes.Buffer
	_, err = archive.WriteTo(&b)
	c.check(err)
	c.write("stubs.a", b.String())
	c.write("stubs.h", string(archive.Header()))
	b.Reset()
	c.check(archive.WriteVersionScript(&b))
	c.write("stubs.map", b.String())
	return archive
}

func (c *toolchain) run(program string) testenv.Outcome {
	c.Helper()
	return c.try(append(slices.Clone(c.emulator), "./"+program)...)
}

// expect runs a program that must succeed with that output.
func (c *toolchain) expect(program, stdout, stderr string) {
	c.Helper()
	if got, want := c.run(program), (testenv.Outcome{Stdout: stdout, Stderr: stderr, Status: testenv.Success}); got != want {
		c.Errorf("%s gave %+v\nwant %+v", program, got, want)
	}
}
