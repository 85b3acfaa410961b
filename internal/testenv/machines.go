package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Machine is a GOARCH that tenon runs loaded code on, as an x86-64 Debian system
// builds for it and runs it.
type Machine struct {
	GOARCH string
	// prefix and flags turn gcc, g++ or a binutils program into the machine's own.
	prefix, flags string
	emulator      string
	runtime       string // a file that its programs need
}

// The machines.
var (
	AMD64 = Machine{GOARCH: "amd64"}
	ARM64 = Machine{"arm64", "aarch64-linux-gnu-", "", "qemu-aarch64 -L /usr/aarch64-linux-gnu", "/usr/aarch64-linux-gnu/lib/libc.so.6"}
	// The kernel's headers are in the 64-bit folder only, and serve both.
	I386   = Machine{"386", "", " -m32 -idirafter /usr/include/x86_64-linux-gnu", "", "/usr/lib32/crt1.o"}
	MIPSLE = Machine{"mipsle", "mipsel-linux-gnu-", " -march=mips2 -G0 -mno-abicalls -fno-pic -ffreestanding", "qemu-mipsel", ""}
)

// This returns the machine that the running test was built for.
func This() Machine {
	for _, m := range []Machine{ARM64, I386, MIPSLE} {
		if m.GOARCH == runtime.GOARCH {
			return m
		}
	}
	return AMD64
}

// Compiler turns a command that starts with gcc or g++ into one for the machine.
func (m Machine) Compiler(command string) string {
	driver, flags, _ := strings.Cut(command, " ")
	if driver != "gcc" && driver != "g++" {
		return command
	}
	return strings.TrimSpace(m.prefix + driver + m.flags + " " + flags)
}

// Command returns the command that runs one of the machine's programs.
func (m Machine) Command(t Skipper, program string, args ...string) *exec.Cmd {
	words := slices.Concat(strings.Fields(m.emulator), []string{program}, args)
	Need(t, append(strings.Fields(m.runtime), words[0])...)
	return exec.Command(words[0], words[1:]...)
}

// Try runs one of the machine's programs, which may fail.
func (m Machine) Try(t testing.TB, program string, args ...string) Outcome {
	t.Helper()
	words := m.Command(t, program, args...).Args
	return Try(t, words[0], words[1:]...)
}

// Build builds a main package of this repository without cgo, and returns its path.
func (m Machine) Build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	if err := Build(pkg, m.GOARCH, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// RunTests builds a package's tests for the machine, with or without cgo, and
// requires each of the named ones to pass there. In them, Compile builds for it too.
func (m Machine) RunTests(t testing.TB, pkg string, cgo bool, names ...string) {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "test")
	compiler := m.Compiler("gcc")
	Need(t, append(strings.Fields(m.runtime), strings.Fields(compiler)[0])...)
	build := exec.Command("go", "test", "-c", "-vet=off", "-o", binary, pkg)
	build.Dir = Root()
	build.Env = append(os.Environ(), "GOARCH="+m.GOARCH, "CGO_ENABLED=0")
	if cgo {
		build.Env = append(build.Env, "CGO_ENABLED=1", "CC="+compiler)
	}
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := m.Command(t, binary, "-test.v", "-test.timeout=5m", "-test.run=^("+strings.Join(names, "|")+")$")
	run.Dir = filepath.Join(Root(), pkg)
	out, err := run.CombinedOutput()
	failed := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return strings.Contains(string(out), "--- PASS: "+name+" ")
	})
	if err != nil || len(failed) > 0 {
		t.Fatalf("on %s: %v; did not pass: %v\n%s", m.GOARCH, err, failed, out)
	}
}
