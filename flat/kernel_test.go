//go:build linux && amd64

package flat_test

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"tenon/flat"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

var (
	x86Vector = regexp.MustCompile(`%([xyz]?mm\d|st\b)`)
	armVector = regexp.MustCompile(`[\s{]([bhsdqvz]\d+|[wx]18)\b`)
	below     = regexp.MustCompile(`-(0x[0-9a-f]+)\(%r([sb])p`)
	lowers    = regexp.MustCompile(`^sub +\$(0x[0-9a-f]+),%rsp|^add +\$0xffffffffffffff80,%rsp`)
)

// userOnly disassembles an image with GNU objdump. It returns the first instruction that
// uses a floating-point or vector register, and the first that uses the red zone.
func userOnly(t *testing.T, image *flat.Image) (vector, redZone string) {
	objdump, machine, vectors := "objdump", "i386:x86-64", x86Vector
	if machineOf(image.Target) == testenv.ARM64 {
		objdump, machine, vectors = "aarch64-linux-gnu-objdump", "aarch64", armVector
	}
	code := testenv.Write(t, "code", image.Bytes[:image.Ranges[0].Size])
	listing := testenv.Run(t, objdump, "-D", "-b", "binary", "-m", machine, "--no-show-raw-insn", code)
	if !strings.Contains(listing, "\tret") {
		t.Fatalf("no code in\n%s", listing)
	}
	frame := int64(-1) // the bytes from %rsp up to %rbp, once that is a frame pointer
	previous := ""
	for line := range strings.Lines(listing) {
		_, instruction, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		if vector == "" && vectors.MatchString(instruction) {
			vector = line
		}
		if m := lowers.FindStringSubmatch(instruction); strings.HasSuffix(instruction, " %rsp,%rbp") && strings.HasSuffix(previous, " %rbp") {
			frame = 0
		} else if m != nil && frame >= 0 {
			n, err := strconv.ParseInt(m[1], 0, 64)
			if frame += n; err != nil {
				frame += 0x80
			}
		} else if strings.HasPrefix(instruction, "push") && frame >= 0 {
			frame += 8
		} else if strings.HasPrefix(instruction, "endbr64") {
			frame = -1
		}
		m := below.FindStringSubmatch(instruction)
		if m != nil && (m[2] == "s" || frame >= 0 && must.Get(strconv.ParseInt(m[1], 0, 64)) > frame) && redZone == "" {
			redZone = line
		}
		previous = instruction
	}
	return vector, redZone
}

func checkKernelCode(t *testing.T, image *flat.Image) {
	t.Helper()
	if vector, redZone := userOnly(t, image); vector+redZone != "" {
		t.Errorf("a kernel image has\n%s%s", vector, redZone)
	}
}

// The same source must trip the search in user context, or finding nothing means nothing.
func TestKernelCodeLacksWhatUserCodeUses(t *testing.T) {
	t.Parallel()
	source := testenv.Write(t, "leaf.c", []byte(`struct block { long long words[8]; };
		int dyncode_entry(struct block *to, const struct block *from, int i) {
			volatile int local[8];
			*to = *from;
			return local[i] = i;
		}`))
	eachTarget(t, func(t *testing.T, target string) {
		for _, framePointer := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer"} {
			options := flat.Options{Target: target, CompilerFlags: []string{framePointer}}
			hasRedZone := machineOf(target) == testenv.AMD64 && !strings.Contains(target, "windows")
			if vector, redZone := userOnly(t, build(t, options, source)); vector == "" || hasRedZone && redZone == "" {
				t.Errorf("%s: user code has only %q and %q", framePointer, vector, redZone)
			}
			options.Context = flat.Kernel
			checkKernelCode(t, build(t, options, source))
		}
	})
}

func TestRunsInRingZero(t *testing.T) {
	t.Parallel()
	for _, target := range flat.Targets() {
		if !strings.HasPrefix(target, "x86_64") {
			continue
		}
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, "qemu-system-x86_64")
			image := build(t, flat.Options{Target: target, Context: flat.Kernel}, "testdata/kernel/plugin.c")
			dir := filepath.Dir(testenv.Write(t, "plugin.h", image.Header("plugin")))
			kernel := filepath.Join(dir, "kernel")
			flags := "-O1 -Wall -Werror -ffreestanding -nostdlib -static -fno-pic -fno-stack-protector -fno-asynchronous-unwind-tables " +
				"-mgeneral-regs-only -mno-red-zone -Wl,--build-id=none -T testdata/kernel/kernel.ld testdata/kernel/boot.S testdata/kernel/kernel.c"
			if strings.Contains(target, "windows") {
				flags += " -DWINDOWS"
			}
			testenv.Run(t, "gcc", append(strings.Fields(flags), "-I", dir, "-o", kernel)...)
			got := testenv.Try(t, "timeout", "60", "qemu-system-x86_64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
				"-m", "16", "-debugcon", "stdio", "-device", "isa-debug-exit", "-kernel", kernel)
			const once = "missing -2\nring 0, paging on, call 1, tick 100\nresult 36\nring 0, paging on, call 2, tick 101\nresult 36\n"
			if got.Stdout != once+once || got.Status != "exit status 85" {
				t.Errorf("the guest gave %+v", got)
			}
		})
	}
}
