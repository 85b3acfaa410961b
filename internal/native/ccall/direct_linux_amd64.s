//go:build !go1.28 && !tenon_reflect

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

// COPY_WORDS copies R13 words from SI to DI.
#define COPY_WORDS \
	JMP  test              \
more:                      \
	MOVQ (SI)(R13*8), AX   \
	MOVQ AX, (DI)(R13*8)   \
test:                      \
	DECQ R13               \
	JGE  more

// Go calls this by its register convention, with the binding in DX.
TEXT bound<>(SB), NOSPLIT, $288-0 // 16+goFrame__size
	NO_LOCAL_POINTERS
	LEAQ 16(SP), R12
	EACH_REGISTER(SAVE)
	MOVQ (binding_signature+signature_stackWords)(DX), R13
	LEAQ stack+0(FP), SI
	LEAQ goFrame_stack(R12), DI
	COPY_WORDS
	MOVQ DX, 0(SP)
	MOVQ R12, 8(SP)
	CALL ·enterBound(SB)
	MOVQ (16+goFrame_ints)(SP), AX
	MOVQ (24+goFrame_ints)(SP), BX
	MOVQ (16+goFrame_floats)(SP), X0
	RET

// The callee finds its stack arguments in this frame, and may spill the others after them.
//
// func callGo(fn unsafe.Pointer, f *goFrame, stackWords uintptr)
TEXT ·callGo(SB), NOSPLIT, $272-24 // goFrame__size
	NO_LOCAL_POINTERS
	MOVQ fn+0(FP), DX
	MOVQ f+8(FP), R12
	MOVQ stackWords+16(FP), R13
	LEAQ goFrame_stack(R12), SI
	LEAQ 0(SP), DI
	COPY_WORDS
	EACH_REGISTER(LOAD)
	MOVQ (DX), R12
	CALL R12
	MOVQ f+8(FP), R12
	MOVQ AX, goFrame_ints+0(R12)
	MOVQ BX, goFrame_ints+8(R12)
	MOVQ X0, goFrame_floats(R12)
	RET
