package link_test

import (
	"debug/elf"
	"fmt"
	"strings"
	"testing"

	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/testenv"
)

// In each program, the host's function far adds 1, 2 and 4 to a register, and far_exit
// exits with it. The module calls far and each of its later instructions.
func TestFarCallsGoThroughStubs(t *testing.T) {
	const (
		mipsHost   = ".set noreorder; far: addiu $4, 1; addiu $4, 2; addiu $4, 4; jr $31; nop; far_exit: li $2, %d; syscall"
		mipsModule = ".set noreorder; li $4, 0; jal far; nop; jal far+4; nop; bal far+8; nop; bal far; nop; j far_exit; nop"
	)
	for _, c := range []struct {
		machine
		assembler, emulator, host, module string
		far                               uint64
	}{
		{
			x86_64, "cc", "env",
			"far: addq $1, %rdi; addq $2, %rdi; addq $4, %rdi; ret; far_exit: movl $60, %eax; syscall",
			"xorl %edi, %edi; call far; call far+4; call far+8; call far; jmp far_exit", 1 << 36,
		},
		{
			aarch64, "aarch64-linux-gnu-gcc", "qemu-aarch64",
			"far: add x0, x0, 1; add x0, x0, 2; add x0, x0, 4; ret; far_exit: mov x8, 93; svc 0",
			"mov x0, 0; bl far; bl far+4; adr x30, 1f; cbnz x0, far+8; 1: adr x30, 2f; tbz x0, 20, far; 2: b far_exit", 1 << 36,
		},
		{o32, mipsGCC + mipsABIs[0].flags + plain, "qemu-mipsel", fmt.Sprintf(mipsHost, 4001), mipsModule, 0x30000000},
		{n32, mipsGCC + "-march=mips3 -mabi=n32" + plain, "qemu-mipsn32el", fmt.Sprintf(mipsHost, 6058), mipsModule, 0x30000000},
	} {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			assemble := func(source string) []byte {
				return testenv.Read(t, testenv.Compile(t, c.assembler, "a.s", source+"\n"))
			}
			hostCode := assemble(".globl far, far_exit; " + c.host)
			hostImage, err := c.tenon(c.far, link.Config{}, hostCode)
			if err != nil {
				t.Fatal(err)
			}
			imports := map[string]uint64{"far": hostImage.addr(t, "far"), "far_exit": hostImage.addr(t, "far_exit")}
			module, err := c.tenon(base, host(imports), assemble(c.module))
			if err != nil {
				t.Fatal(err)
			}

			// All that ld does is to make a program of the two.
			wrapped := assemble(fmt.Sprintf(`.section .module, "ax"; .incbin %q`, testenv.Write(t, "image", module.memory)))
			script := fmt.Sprintf(".module %#x : { *(.module) }\n.text %#x : { *(.text) }\n/DISCARD/ : { *(*) }", base, c.far)
			program, refusal := c.gnuOutput(t, fmt.Sprintf("-e %#x", base), script, wrapped, hostCode)
			if refusal != "" {
				t.Fatal(refusal)
			}
			if got := testenv.Try(t, c.emulator, program); got.Status != fmt.Sprint("exit status ", 7+6+4+7) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestBranchAcrossTooMuchCodeIsRefused(t *testing.T) {
	const source = `bl beyond
		.section .text.filler, "ax", @nobits
		.skip 128 << 20
		.section .text.last, "ax"
		beyond: ret
	`
	input := testenv.Read(t, testenv.Compile(t, "aarch64-linux-gnu-gcc", "a.s", source))
	_, err := aarch64.tenon(base, link.Config{}, input)
	requireError(t, err, ".text+0x0: relocation R_AARCH64_CALL26", "0x8000004 is not in [-0x8000000, 0x7ffffff]", "split the module")
}

func TestJumpAcrossRegionsIsRefused(t *testing.T) {
	code := make([]byte, 0x2000)
	symbols := []symbol{{name: "beyond", section: codeSection, value: 0x1000}}
	input := n32.handmade(".text", code, symbols, []object.Reloc{{Type: uint32(elf.R_MIPS_26), Symbol: 1}})
	_, err := n32.tenon(0x0ffff000, link.Config{}, input)
	requireError(t, err, "R_MIPS_26 against beyond is out of range", "cannot cross a multiple of 256 MiB")
}

func requireError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
}
