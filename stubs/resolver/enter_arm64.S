/* Where an unbound stub jumps, with its slot in x16. Besides the arguments, it keeps
 * what callers of vector and SVE functions expect kept: q8-q23, z8-z23 and p4-p15. */

#include "asm.h"

#define AT_HWCAP 16
#define HWCAP_SVE_BIT 22

.macro integers op
	\op x0, x1, [x29, 16]
	\op x2, x3, [x29, 32]
	\op x4, x5, [x29, 48]
	\op x6, x7, [x29, 64]
	\op x8, x16, [x29, 80]
.endm

.macro vectors op
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23
	\op q\n, [x29, 96 + 16*\n]
	.endr
.endm

/* 16 predicates take the room of two vectors. */
.macro scalable op
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
	\op p\n, [sp, \n, mul vl]
	.endr
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23
	\op z\n, [sp, 2 + \n, mul vl]
	.endr
.endm

	.arch_extension sve
	.hidden tenon_stubs1_bind
	.weak getauxval

begin tenon_stubs1_enter
	.cfi_startproc
	bti c
	paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, -480]!
	.cfi_def_cfa_offset 480
	.cfi_offset x29, -480
	.cfi_offset x30, -472
	mov x29, sp
	.cfi_def_cfa_register x29
	integers stp
	vectors str

	/* Not through the PLT, whose resolver would clear the upper bits of z0-z7. */
	adrp x17, :got:getauxval
	ldr x17, [x17, :got_lo12:getauxval]
	cbz x17, 1f
	mov x0, AT_HWCAP
	blr x17
	tbz x0, HWCAP_SVE_BIT, 1f

	addvl sp, sp, -26
	scalable str
	ldr x0, [x29, 88]
	bl tenon_stubs1_bind
	scalable ldr
	b 2f

1:	ldr x0, [x29, 88]
	bl tenon_stubs1_bind
	vectors ldr

2:	mov x17, x0
	integers ldp
	mov sp, x29
	ldp x29, x30, [sp], 480
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa sp, 0
	autiasp
	.cfi_negate_ra_state
	br x17
	.cfi_endproc
end tenon_stubs1_enter
