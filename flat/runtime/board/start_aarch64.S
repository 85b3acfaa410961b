/* Offset 0 of an image for an AArch64 board. It is ../start_aarch64.S made shorter: all
   three actions share one loading of the registers. */
#include "../frame.h"

.macro registers pair, single, four
	\pair	x0, x1, [sp, INTEGERS]
	\pair	x2, x3, [sp, INTEGERS + 16]
	\pair	x4, x5, [sp, INTEGERS + 32]
	\pair	x6, x7, [sp, INTEGERS + 48]
	\single	x8, [sp, EXTRA]
#ifndef KERNEL
	add	x9, sp, VECTORS
	\four	{v0.2d-v3.2d}, [x9], 64
	\four	{v4.2d-v7.2d}, [x9]
#endif
.endm

	.text
	.globl	__tenon_start
	.hidden	__tenon_start
__tenon_start:
#ifdef JUMP
	b	dyncode_entry
#else
	stp	x29, x30, [sp, -16]!
	mov	x29, sp
	sub	sp, sp, REGISTERS
	registers stp, str, st1
	mov	x0, sp
	adrp	x9, __tenon_tables
	ldr	w9, [x9, :lo12:__tenon_tables]
	add	x9, x9, STACK
	sub	sp, sp, x9
	mov	x1, sp
	bl	__tenon_prepare
	subs	w10, w0, CALL
	b.eq	1f
	sub	sp, x29, REGISTERS
1:	registers ldp, ldr, ld1
	b.ne	2f
	add	sp, sp, STACK
	bl	dyncode_entry
	mov	w10, FAIL - CALL /* which only returns */
2:	mov	sp, x29
	ldp	x29, x30, [sp], 16
	cmp	w10, FORWARD - CALL
	b.ne	3f
	b	dyncode_entry
3:	ret
#endif
