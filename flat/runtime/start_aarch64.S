/* Offset 0 of an AArch64 image. With JUMP, for one that has nothing to bind. */
#include "frame.h"

/* Stores the argument registers in the frame at sp, or loads them from it. */
.macro registers pair, single
	\pair	x0, x1, [sp, INTEGERS]
	\pair	x2, x3, [sp, INTEGERS + 16]
	\pair	x4, x5, [sp, INTEGERS + 32]
	\pair	x6, x7, [sp, INTEGERS + 48]
	\single	x8, [sp, EXTRA]
#ifndef KERNEL
	\pair	q0, q1, [sp, VECTORS]
	\pair	q2, q3, [sp, VECTORS + 32]
	\pair	q4, q5, [sp, VECTORS + 64]
	\pair	q6, q7, [sp, VECTORS + 96]
#endif
.endm

.macro leave
	mov	sp, x29
	ldp	x29, x30, [sp], 16
.endm

	.text
	.globl	__tenon_start
	.hidden	__tenon_start
__tenon_start:
	bti	c
#ifdef JUMP
	b	dyncode_entry
#else
	stp	x29, x30, [sp, -16]!
	mov	x29, sp
	sub	sp, sp, REGISTERS
	registers stp, str
	mov	x0, sp
	adrp	x9, __tenon_tables
	ldr	w9, [x9, :lo12:__tenon_tables]
	add	x9, x9, STACK
	sub	sp, sp, x9
	mov	x1, sp
	bl	__tenon_prepare
	cmp	w0, CALL
	b.ne	1f
	registers ldp, ldr
	add	sp, sp, STACK
	bl	dyncode_entry
	leave
	ret

1:	cmp	w0, FAIL
	sub	sp, x29, REGISTERS
	registers ldp, ldr
	leave
	b.eq	2f
	b	dyncode_entry
2:	ret
#endif
