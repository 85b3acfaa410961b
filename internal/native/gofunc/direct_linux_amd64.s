//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

GLOBL ·boundEntry(SB), NOPTR|RODATA, $8
DATA ·boundEntry(SB)/8, $bound<>(SB)

#define EACH_REGISTER(do) \
	do(AX, 0); do(BX, 8); do(CX, 16); do(DI, 24); do(SI, 32); do(R8, 40); do(R9, 48); do(R10, 56); do(R11, 64) \
	do(X0, 72); do(X1, 80); do(X2, 88); do(X3, 96); do(X4, 104); do(X5, 112); do(X6, 120); do(X7, 128)         \
	do(X8, 136); do(X9, 144); do(X10, 152); do(X11, 160); do(X12, 168); do(X13, 176); do(X14, 184)
#define SAVE(r, at) MOVQ r, at(R12)
#define LOAD(r, at) MOVQ at(R12), r

// COPY_WORDS copies stackWords words.
#define COPY_WORDS(from, to) \
	MOVQ stackWords+16(FP), R13 \
	LEAQ from, SI               \
	LEAQ to, DI                 \
	JMP  3(PC)                  \
	MOVQ (SI)(R13*8), AX        \
	MOVQ AX, (DI)(R13*8)        \
	DECQ R13                    \
	JGE  -3(PC)

// Go calls this by its register convention, with the binding in DX.
TEXT bound<>(SB), NOSPLIT, $208-0 // 16+goRegisters__size
	NO_LOCAL_POINTERS
	LEAQ 16(SP), R12
	EACH_REGISTER(SAVE)
	MOVQ DX, 0(SP)
	MOVQ R12, 8(SP)
	CALL ·enterBound(SB)
	LEAQ 16(SP), R12
	EACH_REGISTER(LOAD)
	RET

// The callee finds its stack arguments in this frame, and may spill the others after them.
//
// func callGo(fn unsafe.Pointer, f *goRegisters, stackWords uintptr)
TEXT ·callGo(SB), $1536-24 // goFrame__size, and padding among the spilled
	NO_LOCAL_POINTERS
	MOVQ fn+0(FP), DX
	MOVQ f+8(FP), R12
	COPY_WORDS(goFrame_stack(R12), 0(SP))
	EACH_REGISTER(LOAD)
	MOVQ (DX), R12
	CALL R12
	MOVQ f+8(FP), R12
	EACH_REGISTER(SAVE)
	COPY_WORDS(0(SP), goFrame_stack(R12))
	RET
