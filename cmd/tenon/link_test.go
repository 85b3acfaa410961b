//go:build linux && amd64

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

// linkHost is a static Linux program that stands in for a console or a kernel. It has
// the image inside it, copies it to its base address, and calls it.
const linkHost = `
	#include "system.h"
	extern const char image[], image_end[];
	__asm__(".section .rodata; image: .incbin \"" IMAGE "\"; image_end: .text");
	void note(const char *s) { long n = 0; while (((volatile const char *)s)[n]) n++; SYS(WRITE, 1, (long)s, n); SYS(WRITE, 1, (long)" ", 1); }
	void tenon_pending_call(const char *name) { note("pending"); note(name); SYS(EXIT, 9, 0, 0); }
	__attribute__((section(".ram"), aligned(4096))) volatile char ram[0x100000] = {0};
	void start(void) {
		for (long i = 0; i < image_end - image; i++) ram[i] = image[i];
		SYS(MPROTECT, (long)ram, sizeof ram, 7);
		int (*volatile entry)(void) = (void *)ram;
		SYS(EXIT, entry(), 0, 0);
	}`

const systemCalls = `
	#if defined __mips__
	#define BASE (_MIPS_SIM == 1 ? 4000 : 6000)
	#define WRITE (BASE + (BASE == 4000 ? 4 : 1))
	#define EXIT (BASE + (BASE == 4000 ? 1 : 58))
	#define MPROTECT (BASE + (BASE == 4000 ? 125 : 10))
	__attribute__((noipa)) static void SYS(long n, long a, long b, long c) {
		__asm__ volatile("move $2, $4; move $4, $5; move $5, $6; move $6, $7; syscall" ::: "memory");
	}
	#elif defined __i386__
	enum { EXIT = 1, WRITE = 4, MPROTECT = 125 };
	static void SYS(long n, long a, long b, long c) { __asm__ volatile("int $0x80" : "+a"(n) : "b"(a), "c"(b), "d"(c) : "memory"); }
	#elif defined __aarch64__
	enum { EXIT = 93, WRITE = 64, MPROTECT = 226 };
	__attribute__((noipa)) static void SYS(long n, long a, long b, long c) {
		__asm__ volatile("mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; svc 0" ::: "memory");
	}
	#else
	enum { EXIT = 60, WRITE = 1, MPROTECT = 10 };
	static void SYS(long n, long a, long b, long c) { __asm__ volatile("syscall" : "+a"(n) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory"); }
	#endif`

// foreign is a machine that images are linked for, and the way to run its programs.
type foreign struct{ compiler, emulator string }

const freestanding = " -O1 -ffreestanding -fno-stack-protector -fno-pic"

var foreignMachines = map[string]foreign{
	"o32":     {"mipsel-linux-gnu-gcc -G0 -mno-abicalls -march=mips2 -mabi=32" + freestanding, "qemu-mipsel"},
	"n32":     {"mipsel-linux-gnu-gcc -G0 -mno-abicalls -march=mips3 -mabi=n32" + freestanding, "qemu-mipsn32el"},
	"aarch64": {"aarch64-linux-gnu-gcc" + freestanding, "qemu-aarch64"},
	"i386":    {"gcc -m32" + freestanding, "env"},
	"x86-64":  {"gcc" + freestanding, "env"},
}

func (f foreign) compile(t *testing.T, output, source string, args ...string) {
	t.Helper()
	words := strings.Fields(f.compiler)
	header := testenv.Write(t, "system.h", []byte(systemCalls))
	args = append(args, "-nostdlib", "-I", filepath.Dir(header), "-o", output, testenv.Write(t, "source.c", []byte(source)))
	testenv.Run(t, words[0], append(words[1:], args...)...)
}

// runInHost links an image against the host's symbols, and runs the host with it.
// The image comes last in the host, so its size moves nothing.
func (f foreign) runInHost(t *testing.T, linkArgs ...string) testenv.Outcome {
	t.Helper()
	image, host := testenv.Write(t, "image.bin", nil), filepath.Join(t.TempDir(), "host")
	build := func() {
		f.compile(t, host, linkHost, "-static", "-no-pie", "-Wl,-e,start,--section-start=.ram=0x2000000", `-DIMAGE="`+image+`"`)
	}
	build()
	testenv.Run(t, binary, append([]string{"link", "--base", "0x2000000", "--symbols", host, "-o", image}, linkArgs...)...)
	build()
	return testenv.Try(t, f.emulator, host)
}

func TestLinkedERLModulesRun(t *testing.T) {
	const head = `void note(const char *); int ping(int), pong(int), absent(void); extern int table[];`
	for name, machine := range foreignMachines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			ping, pong := filepath.Join(dir, "ping.erl"), filepath.Join(dir, "pong.erl")
			machine.compile(t, ping, head+`
				char *erl_id = "ping", *erl_dependancies[] = {"pong", 0};
				int table[0x4000] = {[0x2345] = 10};
				int ping(int n) { return n ? pong(n - 1) + 1 : 0; }
				__attribute__((constructor)) static void construct(void) { note("constructor"); }
				void _init(void) { note("+ping"); }
				int _start(int argc, char **argv) { note(argv[1]); return argc == 3 ? absent() : ping(3); }`, "-r")
			machine.compile(t, pong, head+`
				char *erl_id = "pong", *erl_dependancies[] = {"ping", 0};
				int pong(int n) { return ping(n) + table[0x2345]; }
				void _init(void) { note("+pong"); }
				int _start(void) { note("pong"); return 0; }`, "-r")
			compiler := strings.Fields(machine.compiler)[0]
			testenv.Run(t, strings.TrimSuffix(compiler, "gcc")+"strip", "--strip-unneeded", pong)

			want := testenv.Outcome{Stdout: "+pong pong constructor +ping one ", Status: "exit status 33"}
			if got := machine.runInHost(t, "--allow-pending", ping, "--", "one"); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
			want = testenv.Outcome{Stdout: want.Stdout + "pending absent ", Status: "exit status 9"}
			if got := machine.runInHost(t, "--allow-pending", ping, "--", "one", "two"); got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}

			// As an executable, with the host's part played by an object.
			object, program := filepath.Join(dir, "main.o"), filepath.Join(dir, "program")
			machine.compile(t, object, `
				#include "system.h"
				int ping(int); int absent(void) { return 0; }
				static int zeros[5000];
				void note(const char *s) { zeros[4999]++; }
				void _start(void) { SYS(EXIT, ping(2) + zeros[4999], 0, 0); }`, "-c")
			machine.compile(t, ping, head+`int table[0x4000] = {[0x2345] = 10}; int ping(int n) { return n ? pong(n - 1) + 1 : 0; }`, "-r")
			testenv.Run(t, binary, "link", "--base", "0x400000", "--format", "elf", "-o", program, object, pong)
			if got := testenv.Try(t, machine.emulator, program); got.Status != "exit status 24" {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestLinkedBundleRuns(t *testing.T) {
	want := testenv.Outcome{Stdout: testenv.BundleStarts + " ", Status: testenv.Success}
	if got := foreignMachines["i386"].runInHost(t, testenv.Bundle(t, testenv.I386)...); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
