#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

GLOBL ·boundEntry(SB), NOPTR|RODATA, $8
DATA ·boundEntry(SB)/8, $bound<>(SB)

// Go calls this by its register convention, with the binding in R26.
TEXT bound<>(SB), NOSPLIT, $152-0
	NO_LOCAL_POINTERS
	ADD   $24, RSP, R19
	STP   (R0, R1), registers_ints+0(R19)
	STP   (R2, R3), registers_ints+16(R19)
	STP   (R4, R5), registers_ints+32(R19)
	STP   (R6, R7), registers_ints+48(R19)
	MOVD  R8, registers_ints+64(R19)
	FSTPD (F0, F1), registers_floats+0(R19)
	FSTPD (F2, F3), registers_floats+16(R19)
	FSTPD (F4, F5), registers_floats+32(R19)
	FSTPD (F6, F7), registers_floats+48(R19)
	STP   (R26, R19), 8(RSP)
	BL    ·enterBound(SB)
	LDP   (24+registers_ints)(RSP), (R0, R1)
	FMOVD (24+registers_floats)(RSP), F0
	RET

// The frame is where the callee may spill its arguments.
//
// func callGo(fn unsafe.Pointer, r *registers)
TEXT ·callGo(SB), NOSPLIT, $136-16
	NO_LOCAL_POINTERS
	MOVD  fn+0(FP), R26
	MOVD  r+8(FP), R19
	LDP   registers_ints+0(R19), (R0, R1)
	LDP   registers_ints+16(R19), (R2, R3)
	LDP   registers_ints+32(R19), (R4, R5)
	LDP   registers_ints+48(R19), (R6, R7)
	MOVD  registers_ints+64(R19), R8
	FLDPD registers_floats+0(R19), (F0, F1)
	FLDPD registers_floats+16(R19), (F2, F3)
	FLDPD registers_floats+32(R19), (F4, F5)
	FLDPD registers_floats+48(R19), (F6, F7)
	MOVD  (R26), R19
	BL    (R19)
	MOVD  r+8(FP), R19
	STP   (R0, R1), registers_ints(R19)
	FMOVD F0, registers_floats(R19)
	RET
