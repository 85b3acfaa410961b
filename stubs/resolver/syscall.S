/* The template of a system call. The generator fills in the number. FREEBSD selects
 * that convention, and VFORK and PIPE the calls that need more than the usual. */

#include "asm.h"

#ifdef FREEBSD
#define ERRNO __error
#else
#define ERRNO __errno_location
#endif

	.section .rodata.tenon, "a"
	.p2align 2
.Lnumber:
	.long 0

begin FUNCTION
	.cfi_startproc
#ifdef __x86_64__
	endbr64
	mov .Lnumber(%rip), %eax
	mov %rcx, %r10
#ifdef VFORK
	/* The child shares the stack, and will overwrite the return address. */
	pop %rsi
	.cfi_adjust_cfa_offset -8
	.cfi_register %rip, %rsi
	syscall
	push %rsi
	.cfi_adjust_cfa_offset 8
	.cfi_restore %rip
#else
	syscall
#endif
#ifdef FREEBSD
	jc 1f
#else
	cmp $-4095, %rax
	jae 1f
#endif
#ifdef PIPE
	/* The descriptors come back in registers. */
	mov %eax, (%rdi)
	mov %edx, 4(%rdi)
	xor %eax, %eax
#endif
#ifdef VFORK
	/* The child leaves the shadow stack's entry for the parent. */
	test %eax, %eax
	jnz 2f
	.cfi_remember_state
	pop %rsi
	.cfi_adjust_cfa_offset -8
	.cfi_register %rip, %rsi
	notrack jmp *%rsi
	.cfi_restore_state
2:
#endif
	ret
1:
#ifndef FREEBSD
	neg %eax
#endif
	push %rax
	.cfi_adjust_cfa_offset 8
	call ERRNO@PLT
	pop %rcx
	.cfi_adjust_cfa_offset -8
	mov %ecx, (%rax)
	or $-1, %rax
	ret
#else
	bti c
	adrp x8, .Lnumber
	ldr w8, [x8, :lo12:.Lnumber]
	svc 0
#ifdef FREEBSD
	b.cs 1f
#else
	cmn x0, 4095
	b.cs 1f
#endif
	ret
1:	paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov x29, sp
#ifndef FREEBSD
	neg w0, w0
#endif
	str w0, [sp, 16]
	bl ERRNO
	ldr w1, [sp, 16]
	str w1, [x0]
	mov x0, -1
	ldp x29, x30, [sp], 32
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	autiasp
	.cfi_negate_ra_state
	ret
#endif
	.cfi_endproc
end FUNCTION
