#include "textflag.h"

// func flushCode(addr uintptr, size uint64)
TEXT ·flushCode(SB), NOSPLIT, $0-16
	MOVD addr+0(FP), R0
	MOVD size+8(FP), R1
	CBZ  R1, done
	ADD  R0, R1
	MRS  CTR_EL0, R2 // has the line sizes of both caches
	MOVD $4, R5

	UBFX $16, R2, $4, R3
	LSL  R3, R5, R3
	NEG  R3, R4
	AND  R0, R4

clean:
	DC  CVAU, R4
	ADD R3, R4
	CMP R1, R4
	BLO clean
	DSB $11 // ISH

	AND $15, R2, R3
	LSL R3, R5, R3
	NEG R3, R4
	AND R0, R4

invalidate:
	SYS $0x37520, R4 // IC IVAU, which the assembler has no name for
	ADD R3, R4
	CMP R1, R4
	BLO invalidate
	DSB $11
	ISB $15

done:
	RET
