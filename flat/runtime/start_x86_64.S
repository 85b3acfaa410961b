/* Offset 0 of an x86-64 image. With JUMP, for one that has nothing to bind. */
#include "frame.h"

#ifdef _WIN64
#define INTEGER_REGISTERS rcx, rdx, r8, r9
#define VECTOR_REGISTERS 0, 1, 2, 3
#define FIRST %rcx
#define SECOND %rdx
#else
#define INTEGER_REGISTERS rdi, rsi, rdx, rcx, r8, r9
#define VECTOR_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7
#define FIRST %rdi
#define SECOND %rsi
#endif
#define SHADOW 32 /* Win64's room for a callee's register arguments */

.macro transfer op, storing, register, offset
	.if \storing
	\op	\register, \offset(%rsp)
	.else
	\op	\offset(%rsp), \register
	.endif
.endm

/* Stores the argument registers in the frame at %rsp, or loads them from it. */
.macro registers storing
	.set	.Lat, INTEGERS
	.irp	r, INTEGER_REGISTERS
	transfer mov, \storing, %\r, .Lat
	.set	.Lat, .Lat + 8
	.endr
	transfer mov, \storing, %rax, EXTRA
#ifndef KERNEL
	.irp	n, VECTOR_REGISTERS
	transfer movups, \storing, %xmm\n, VECTORS+16*\n
	.endr
#endif
.endm

	.text
	.globl	__tenon_start
	.hidden	__tenon_start
__tenon_start:
	endbr64
#ifdef JUMP
	jmp	dyncode_entry
#else
	push	%rbp
	mov	%rsp, %rbp
	sub	$REGISTERS, %rsp
	registers 1
	mov	%rsp, FIRST
	mov	__tenon_tables(%rip), %eax
	sub	%rax, %rsp
	sub	$STACK + SHADOW, %rsp
	lea	SHADOW(%rsp), SECOND
	call	__tenon_prepare
	cmp	$CALL, %eax
	jne	1f
	add	$SHADOW, %rsp
	registers 0
	add	$STACK, %rsp
	call	dyncode_entry
	leave
	ret

1:	lea	-REGISTERS(%rbp), %rsp
	cmp	$FAIL, %eax
	je	2f
	registers 0
	leave
	jmp	dyncode_entry

2:	mov	INTEGERS(%rsp), %rax
	mov	INTEGERS+8(%rsp), %rdx
#ifndef KERNEL
	movups	VECTORS(%rsp), %xmm0
#endif
	leave
	ret
#endif
