/* Where an unbound stub jumps, with its slot in r11. */

#include "asm.h"

/* The XSAVE components that can hold arguments: SSE, AVX and the three of AVX-512. */
#define VECTORS 0xe6
#define FXSAVE_SIZE 512

	.hidden tenon_stubs1_bind
	.local save_size
	.comm save_size, 4, 4

begin tenon_stubs1_enter
	.cfi_startproc
	endbr64
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.irp r, rax, rdi, rsi, rdx, rcx, r8, r9, r10, rbx
	push %\r
	.endr
	.cfi_offset %rbx, -88

	mov save_size(%rip), %ebx
	test %ebx, %ebx
	jnz 1f
	call measure
	mov %ebx, save_size(%rip)
1:	sub %rbx, %rsp
	and $-64, %rsp
	cmp $FXSAVE_SIZE, %ebx
	jne 2f
	fxsave (%rsp)
	jmp 3f
2:	xor %edx, %edx
	.irp at, 0, 8, 16, 24, 32, 40, 48, 56 /* xrstor faults on a header that is not clean */
	mov %rdx, FXSAVE_SIZE+\at(%rsp)
	.endr
	mov $VECTORS, %eax
	xsave (%rsp)

3:	mov %r11, %rdi
	call tenon_stubs1_bind
	mov %rax, %r11

	cmp $FXSAVE_SIZE, %ebx
	jne 4f
	fxrstor (%rsp)
	jmp 5f
4:	xor %edx, %edx
	mov $VECTORS, %eax
	xrstor (%rsp)
5:	lea -72(%rbp), %rsp
	pop %rbx
	.cfi_restore %rbx
	.irp r, r10, r9, r8, rcx, rdx, rsi, rdi, rax, rbp
	pop %\r
	.endr
	.cfi_restore %rbp
	.cfi_def_cfa %rsp, 8
	jmp *%r11
	.cfi_endproc
end tenon_stubs1_enter

/* Returns in ebx the room that the vector registers take. It keeps r11. */
	.type measure, @function
measure:
	.cfi_startproc
	mov $1, %eax
	cpuid
	mov $FXSAVE_SIZE, %ebx
	bt $27, %ecx /* OSXSAVE */
	jnc 3f
	xor %ecx, %ecx
	xgetbv
	and $VECTORS & ~3, %eax
	mov %eax, %esi /* the enabled components beyond the legacy area */
	mov $FXSAVE_SIZE+64, %edi
1:	bsf %esi, %ecx
	jz 2f
	btr %ecx, %esi
	mov $0xd, %eax
	cpuid
	add %ebx, %eax /* offset and size */
	cmp %eax, %edi
	cmovb %eax, %edi
	jmp 1b
2:	mov %edi, %ebx
3:	ret
	.cfi_endproc
end measure
