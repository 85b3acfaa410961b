//go:build linux && amd64

package boards

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

var binary string

func TestMain(m *testing.M) {
	dir := must.Get(os.MkdirTemp("", "tenon-boards"))
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "tenon")
	if err := testenv.Build("./cmd/tenon", runtime.GOARCH, binary); err != nil {
		log.Panic(err)
	}
	m.Run()
}

var (
	usual = []testenv.Board{testenv.CortexM0, testenv.CortexM4F, testenv.RV32, testenv.RV64}
	all   = append([]testenv.Board{testenv.CortexM3, testenv.CortexA53}, usual...)
	// withFloats pass floats in registers of their own, which their triples do not say.
	withFloats = []testenv.Board{
		testenv.RV32.With("-march=rv32imafc -mabi=ilp32f"), testenv.RV64.With("-march=rv64imafdc -mabi=lp64d"),
	}
)

// A bench is a board, and a folder for its files.
type bench struct {
	*testing.T
	testenv.Board
	dir string
}

func each(t *testing.T, boards []testenv.Board, test func(bench)) {
	t.Parallel()
	for _, board := range boards {
		t.Run(board.ID, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, "make", "clang-19", "qemu-system-arm", "qemu-system-riscv32", strings.Fields(board.GCC)[0])
			test(bench{t, board, t.TempDir()})
		})
	}
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b bench) write(name, content string) string {
	must.Do(os.WriteFile(b.path(name), []byte(content), 0o644))
	return b.path(name)
}

// run returns a program's output. It runs in the bench's folder, and must succeed.
func (b bench) run(program string, args ...string) string {
	b.Helper()
	testenv.Need(b, program)
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = b.dir, time.Second
	outcome, err := testenv.Observe(cmd)
	if outcome.Status != testenv.Success {
		b.Fatalf("%s %v: %v %s\n%s%s", program, args, err, outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout
}

// command is run for words that have no spaces.
func (b bench) command(line string) string {
	b.Helper()
	words := strings.Fields(line)
	return b.run(words[0], words[1:]...)
}

// abiFlags are the flags that a board adds to its triple.
func (b bench) abiFlags() []string { return strings.Fields(b.Clang)[2:] }

func (b bench) make(args ...string) string {
	b.Helper()
	example := filepath.Join(testenv.Root(), "examples/firmware")
	args = append(args, "-s", "--no-print-directory", "-C", example, "BOARD="+b.ID, "OUT="+b.dir, "TENON="+binary)
	return b.run("make", args...)
}

// firmware builds the example's with another host.c, and returns the command that boots it.
func (b bench) firmware(host string) string {
	b.Helper()
	flags := append(b.abiFlags(), "-I"+b.dir, "-I"+testdata(""))
	return strings.TrimSpace(b.make("-B", "emulator", "HOST="+host, "CFLAGS="+strings.Join(flags, " ")))
}

// boot returns what such a firmware prints.
func (b bench) boot(host string) string {
	b.Helper()
	return b.command(b.firmware(host) + " -serial stdio")
}

func (b bench) expect(got, want string) {
	b.Helper()
	if got != want {
		b.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func testdata(name string) string { return filepath.Join(testenv.Root(), "test/boards/testdata", name) }
