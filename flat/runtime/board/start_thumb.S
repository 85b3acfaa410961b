/* Offset 0 of a Cortex-M image. With JUMP, for one that has nothing to bind. It has
   only ARMv6-M's instructions, of which none jumps far but a call. */
#include "../frame.h"

	.syntax	unified
	.thumb
	.text
	.balign	4
	.globl	__tenon_start
	.hidden	__tenon_start
__tenon_start: /* not marked as a function, which would make its address odd */
#ifdef JUMP
	push	{r0}
	ldr	r0, .Lentry
.Lfrom_entry:
	add	r0, pc
	mov	ip, r0
	pop	{r0}
	bx	ip
#else
	push	{r0-r3}
	push	{r4, lr}
#if FLOAT_SIZE
	vpush	{d0-d7}
#endif
	mov	r4, sp
	ldr	r1, .Ltables
.Lfrom_tables:
	add	r1, pc
	ldr	r1, [r1]
	adds	r1, STACK
	subs	r1, r4, r1
	mov	sp, r1
	movs	r0, r4
	bl	__tenon_prepare
#if FLOAT_SIZE
	vldm	r4, {d0-d7}
	adds	r4, 8 * FLOAT_SIZE
#endif
	cmp	r0, CALL
	bne	1f
	add	sp, INTEGERS
	pop	{r0-r3}
	bl	dyncode_entry
	mov	sp, r4
	ldr	r3, [sp, 4]
	pop	{r4}
	add	sp, 20
	bx	r3

1:	mov	sp, r4
	ldr	r1, [sp, 4]
	mov	lr, r1
	cmp	r0, FAIL
	beq	2f
	ldr	r1, .Lentry
.Lfrom_entry:
	add	r1, pc
2:	mov	ip, r1
	pop	{r4}
	add	sp, 4
	pop	{r0-r3}
	bx	ip

	.balign	4
.Ltables:
	.word	__tenon_tables - (.Lfrom_tables + 4)
#endif
	.balign	4
.Lentry:
	.word	dyncode_entry - (.Lfrom_entry + 4)

/* Objects name these for the sake of unwind tables, which an image leaves out. Without
   them here, libgcc.a would bring its whole unwinder. */
	.irp	n, 0, 1, 2
	.weak	__aeabi_unwind_cpp_pr\n
	.hidden	__aeabi_unwind_cpp_pr\n
	.set	__aeabi_unwind_cpp_pr\n, __tenon_start
	.endr
