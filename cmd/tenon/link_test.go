//go:build linux && amd64

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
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
	volatile long entries[] = {ENTRY, FINISH};
	void start(void) {
		for (long i = 0; i < image_end - image; i++) ram[i] = image[i];
		SYS(MPROTECT, (long)ram, sizeof ram, 7);
		int (*volatile entry)(void) = (void *)entries[0], (*volatile finish)(void) = (void *)entries[1];
		int status = entry();
		finish();
		SYS(EXIT, status, 0, 0);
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
	#elif defined __arm__
	enum { EXIT = 1, WRITE = 4, MPROTECT = 125 };
	__attribute__((naked, noipa)) static void SYS(long n, long a, long b, long c) {
		__asm__("push {r7}; movs r7, r0; movs r0, r1; movs r1, r2; movs r2, r3; svc 0; pop {r7}; bx lr");
	}
	#elif defined __riscv
	enum { EXIT = 93, WRITE = 64, MPROTECT = 226 };
	__attribute__((naked, noipa)) static void SYS(long n, long a, long b, long c) {
		__asm__("mv a7, a0; mv a0, a1; mv a1, a2; mv a2, a3; ecall; ret");
	}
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
	"armv4t":  {testenv.ARM7.GCC + freestanding, "qemu-arm"},
	"armv7-a": {testenv.ARM7.GCC + " -march=armv7-a -mthumb" + freestanding, "qemu-arm"},
	"armv6-m": {testenv.CortexM0.GCC + freestanding, "qemu-arm"},
	"armv8-m": {testenv.ARM7.GCC + " -mcpu=cortex-m33" + freestanding, "qemu-arm"},
	"riscv32": {testenv.RV32.GCC + " -mno-relax" + freestanding, "qemu-riscv32"},
	"riscv64": {testenv.RV64.GCC + " -mno-relax" + freestanding, "qemu-riscv64"},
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
	linked := tenon.Image{Entry: 0x2000000, Finish: 0x2000000}
	build := func() {
		f.compile(t, host, linkHost, "-static", "-no-pie", "-Wl,-e,start,--section-start=.ram=0x2000000",
			`-DIMAGE="`+image+`"`, fmt.Sprintf("-DENTRY=%#x", uint64(linked.Entry)),
			fmt.Sprintf("-DFINISH=%#x", uint64(linked.Finish)))
	}
	build()
	testenv.Run(t, binary, append([]string{"link", "--base", "0x2000000", "--symbols", host, "-o", image}, linkArgs...)...)
	must.Do(json.Unmarshal(testenv.Read(t, image+".json"), &linked))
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
			testenv.Run(t, binary, "link", "--base", "0x400000", "--page-size", "4096", "--format", "elf",
				"-o", program, object, pong)
			if got := testenv.Try(t, machine.emulator, program); got.Status != "exit status 24" {
				t.Errorf("got %+v", got)
			}
		})
	}
}

const constructed = `void note(const char *);
	__attribute__((constructor(101))) static void early(void) { note("early"); }
	__attribute__((constructor)) static void construct(void) { note("+"); }
	__attribute__((destructor)) static void destroy(void) { note("-"); }
	int _start(void) { note("start"); return 0; }`

// oldStartFiles are MIPS ones of the kind that the PlayStation 2's compiler has, since Debian's
// need $gp. Their fragments of _init and _fini walk .ctors and .dtors.
var oldStartFiles = []string{
	`.irp f, init, fini; .section .\f, "ax"; .globl _\f; .type _\f, @function
	_\f: addiu $sp, -32; sw $ra, 16($sp); .endr`,
	`.section .ctors, "aw"; .word -1; .section .dtors, "aw"; list: .word -1
	.section .fini, "ax"; la $2, list; 1: addiu $2, 4; lw $3, ($2); beqz $3, 2f
	sw $2, 20($sp); jalr $3; lw $2, 20($sp); b 1b; 2:`,
	`.section .dtors, "aw"; .word 0; .section .ctors, "aw"; list: .word 0
	.section .init, "ax"; la $2, list; 1: addiu $2, -4; lw $3, ($2); beq $3, -1, 2f
	sw $2, 20($sp); jalr $3; lw $2, 20($sp); b 1b; 2:`,
	`.irp f, init, fini; .section .\f, "ax"; lw $ra, 16($sp); addiu $sp, 32; jr $ra; .endr`,
}

func TestStartFilesRunEachConstructorOnce(t *testing.T) {
	for name, machine := range foreignMachines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			words, source := strings.Fields(machine.compiler), constructed
			var files []string
			for i, file := range []string{"crti.o", "crtbegin.o", "crtend.o", "crtn.o"} {
				if strings.HasPrefix(words[0], "mips") {
					file = testenv.Compile(t, machine.compiler, "start.s", oldStartFiles[i]+"\n")
				} else {
					file = strings.TrimSpace(testenv.Run(t, words[0], append(words[1:], "-print-file-name="+file)...))
				}
				files = append(files, file)
			}
			if strings.HasPrefix(words[0], "mips") {
				plain := strings.NewReplacer("__attribute__((constructor))", "", "__attribute__((destructor))", "")
				source = plain.Replace(source) + `
					void *in_ctors __attribute__((section(".ctors"))) = construct;
					void *in_dtors __attribute__((section(".dtors"))) = destroy;`
			}
			files = slices.Insert(files, 2, testenv.Compile(t, machine.compiler, "m.c", source))
			erl := filepath.Join(t.TempDir(), "m.erl")
			testenv.Run(t, words[0], slices.Concat(words[1:], []string{"-r", "-nostdlib", "-o", erl}, files)...)
			for _, inputs := range [][]string{{erl}, files} {
				want := testenv.Outcome{Stdout: "early + start - ", Status: testenv.Success}
				if got := machine.runInHost(t, inputs...); got != want {
					t.Errorf("%d files: got %+v, want %+v", len(inputs), got, want)
				}
			}
		})
	}
}

func TestEndIsPastTheWholeImage(t *testing.T) {
	for name, machine := range foreignMachines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			first, second := filepath.Join(dir, "first.erl"), filepath.Join(dir, "second.erl")
			machine.compile(t, first, `char *erl_dependancies[] = {"second", 0};
				extern char end[], last[]; char *heap = end;
				int _start(int argc, char **argv) { return 7 * (heap == end && heap > last && heap > argv[0]); }`, "-r")
			machine.compile(t, second, `char last[100];`, "-r")
			for _, flags := range [][]string{nil, {"--data", "0x20f0000"}} {
				if got := machine.runInHost(t, append(flags, first)...); got.Status != "exit status 7" {
					t.Errorf("with %v: %+v", flags, got)
				}
			}
		})
	}
}

func TestLinkedBundleRuns(t *testing.T) {
	want := testenv.Outcome{Stdout: testenv.BundleStarts + " -log -driver -timer ", Status: testenv.Success}
	if got := foreignMachines["i386"].runInHost(t, testenv.Bundle(t, testenv.I386)...); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
