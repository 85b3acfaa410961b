#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

GLOBL ·boundEntry(SB), NOPTR|RODATA, $8
DATA ·boundEntry(SB)/8, $bound<>(SB)

#define EACH_REGISTER(do) \
	do(AX, 0); do(BX, 8); do(CX, 16); do(DI, 24); do(SI, 32); do(R8, 40); do(R9, 48); do(R10, 56); do(R11, 64) \
	do(X0, 72); do(X1, 80); do(X2, 88); do(X3, 96); do(X4, 104); do(X5, 112); do(X6, 120); do(X7, 128)
#define SAVE(r, at) MOVQ r, at(R12)
#define LOAD(r, at) MOVQ at(R12), r

// Go calls this by its register convention, with the binding in DX.
TEXT bound<>(SB), NOSPLIT, $152-0
	NO_LOCAL_POINTERS
	LEAQ 16(SP), R12
	EACH_REGISTER(SAVE)
	MOVQ DX, 0(SP)
	MOVQ R12, 8(SP)
	CALL ·enterBound(SB)
	MOVQ (16+registers_ints)(SP), AX
	MOVQ (24+registers_ints)(SP), BX
	MOVQ (16+registers_floats)(SP), X0
	RET

// The frame is where the callee may spill its arguments.
//
// func callGo(fn unsafe.Pointer, r *registers)
TEXT ·callGo(SB), NOSPLIT, $136-16
	NO_LOCAL_POINTERS
	MOVQ fn+0(FP), DX
	MOVQ r+8(FP), R12
	EACH_REGISTER(LOAD)
	MOVQ (DX), R12
	CALL R12
	MOVQ r+8(FP), R12
	MOVQ AX, registers_ints+0(R12)
	MOVQ BX, registers_ints+8(R12)
	MOVQ X0, registers_floats(R12)
	RET
