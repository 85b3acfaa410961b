/* Offset 0 of a RISC-V image. With JUMP, for one that has nothing to bind. */
#include "../frame.h"

#if __riscv_xlen == 64
#define LOAD ld
#define STORE sd
#define LOAD_FLOAT fld
#define STORE_FLOAT fsd
#else
#define LOAD lw
#define STORE sw
#define LOAD_FLOAT flw
#define STORE_FLOAT fsw
#endif
#define WORD (__riscv_xlen / 8)
#define SAVED (INTEGERS - 16)

.macro integers move
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7
	\move	a\n, INTEGERS + \n * WORD(sp)
	.endr
.endm

.macro floats move, frame
#if FLOAT_SIZE
	.irp	n, 0, 1, 2, 3, 4, 5, 6, 7
	\move	fa\n, VECTORS + \n * FLOAT_SIZE(\frame)
	.endr
#endif
.endm

.macro leave
	LOAD	ra, SAVED(sp)
	LOAD	s0, SAVED + WORD(sp)
	addi	sp, sp, STACK
.endm

	.text
	.globl	__tenon_start
	.hidden	__tenon_start
__tenon_start:
#ifdef JUMP
	tail	dyncode_entry
#else
	addi	sp, sp, -STACK
	STORE	ra, SAVED(sp)
	STORE	s0, SAVED + WORD(sp)
	integers STORE
	floats	STORE_FLOAT, sp
	mv	s0, sp
	lw	a1, __tenon_tables
	addi	a1, a1, STACK
	sub	sp, sp, a1
	mv	a0, s0
	mv	a1, sp
	call	__tenon_prepare
	floats	LOAD_FLOAT, s0
	addi	t0, a0, -CALL
	beqz	t0, 1f
	mv	sp, s0
1:	integers LOAD
	bnez	t0, 2f
	addi	sp, sp, STACK
	call	dyncode_entry
	mv	sp, s0
	li	t0, FAIL - CALL /* which only returns */
2:	leave
	addi	t0, t0, CALL - FORWARD
	bnez	t0, 3f
	tail	dyncode_entry
3:	ret
#endif
