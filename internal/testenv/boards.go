package testenv

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Board is a processor without an operating system.
type Board struct {
	// ID is its name in examples/firmware, if that has the board.
	ID string
	// GCC and Clang compile for it, and Target is what tenon flat calls it.
	GCC, Clang, Target string
	// User runs its code as a Linux program.
	User string
}

// The boards.
var (
	CortexM0 = Board{
		"cortex-m0", "arm-none-eabi-gcc -mcpu=cortex-m0", "clang-19 --target=thumbv6m-none-eabi",
		"thumbv6m-none-eabi", "qemu-arm",
	}
	CortexM3 = Board{
		"cortex-m3", "arm-none-eabi-gcc -mcpu=cortex-m3", "clang-19 --target=thumbv7m-none-eabi",
		"thumbv7m-none-eabi", "qemu-arm",
	}
	CortexM4F = Board{
		"cortex-m4f", "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard", "clang-19 --target=thumbv7em-none-eabihf",
		"thumbv7em-none-eabihf", "qemu-arm",
	}
	// ARM7 is what both compilers build for by default: A32 code for ARMv4T.
	ARM7 = Board{ID: "arm7", GCC: "arm-none-eabi-gcc", Clang: "clang-19 --target=arm-none-eabi", User: "qemu-arm"}
	RV32 = Board{
		"rv32", "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32", "clang-19 --target=riscv32-unknown-elf",
		"riscv32-unknown-elf", "qemu-riscv32",
	}
	RV64 = Board{
		"rv64", "riscv64-unknown-elf-gcc -march=rv64imac -mabi=lp64 -mcmodel=medany",
		"clang-19 --target=riscv64-unknown-elf -mcmodel=medany", "riscv64-unknown-elf", "qemu-riscv64",
	}
	CortexA53 = Board{
		"aarch64", "aarch64-linux-gnu-gcc", "clang-19 --target=aarch64-none-elf", "aarch64-none-elf", "qemu-aarch64",
	}
)

// With returns the board with more flags for both compilers.
func (b Board) With(flags string) Board {
	b.GCC, b.Clang = b.GCC+" "+flags, b.Clang+" "+flags
	return b
}

// RunGCC runs the board's GCC, which must succeed, and returns what it prints.
func (b Board) RunGCC(t testing.TB, args ...string) string {
	t.Helper()
	words := strings.Fields(b.GCC)
	return strings.TrimSpace(Run(t, words[0], append(words[1:], args...)...))
}

// Zlib returns the sources of zlib that need no C library, with -DZ_SOLO.
func Zlib(t Skipper) (files []string) {
	for name := range strings.FieldsSeq("adler32 crc32 deflate inffast inflate inftrees trees zutil") {
		files = append(files, filepath.Join(GCCSource(t), "zlib", name+".c"))
	}
	return files
}

// GCCSuites are the folders of GCC's tests that GCCSource has, below gcc/testsuite.
var GCCSuites = []string{"gcc.c-torture/execute", "g++.dg/eh", "g++.dg/init", "g++.dg/tls"}

// GCCSource unpacks those and zlib into the user's cache, once, and returns the top folder.
func GCCSource(t Skipper) string {
	archives, _ := filepath.Glob("/usr/src/gcc-12/gcc-12*.tar.xz")
	cache, err := os.UserCacheDir()
	if len(archives) == 0 || err != nil {
		Missing(t, "gcc-12-source")
	}
	dir := filepath.Join(cache, "tenon-test", filepath.Base(archives[0])+"-parts")
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	if err := unpack(archives[0], dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

// unpack may run in several processes at once. The first to finish wins.
func unpack(archive, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "unpacking")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	args := []string{"-xf", archive, "-C", scratch, "--strip-components=1", "--wildcards", "gcc-12*/zlib"}
	for _, suite := range GCCSuites {
		args = append(args, "gcc-12*/gcc/testsuite/"+suite)
	}
	if out, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(out)))
	}
	if err := os.Rename(scratch, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
