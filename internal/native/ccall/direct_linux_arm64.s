//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

GLOBL ·boundEntry(SB), NOPTR|RODATA, $8
DATA ·boundEntry(SB)/8, $bound<>(SB)

#define EACH_PAIR(ints, floats) \
	ints(R0, R1, 0); ints(R2, R3, 16); ints(R4, R5, 32); ints(R6, R7, 48)             \
	ints(R8, R9, 64); ints(R10, R11, 80); ints(R12, R13, 96); ints(R14, R15, 112)     \
	floats(F0, F1, 128); floats(F2, F3, 144); floats(F4, F5, 160); floats(F6, F7, 176)
#define SAVE(a, b, at) STP (a, b), at(R19)
#define SAVE_FLOATS(a, b, at) FSTPD (a, b), at(R19)
#define LOAD(a, b, at) LDP at(R19), (a, b)
#define LOAD_FLOATS(a, b, at) FLDPD at(R19), (a, b)

// COPY_WORDS copies R2 words from R0 to R1.
#define COPY_WORDS \
	CBZ    R2, copied \
more:                 \
	MOVD.P 8(R0), R3  \
	MOVD.P R3, 8(R1)  \
	SUB    $1, R2     \
	CBNZ   R2, more   \
copied:

// Go calls this by its register convention, with the binding in R26.
TEXT bound<>(SB), NOSPLIT, $344-0 // 16+goFrame__size
	NO_LOCAL_POINTERS
	ADD   $24, RSP, R19
	EACH_PAIR(SAVE, SAVE_FLOATS)
	MOVD  $stack+0(FP), R0
	ADD   $goFrame_stack, R19, R1
	MOVD  (binding_signature+signature_stackWords)(R26), R2
	COPY_WORDS
	STP   (R26, R19), 8(RSP)
	BL    ·enterBound(SB)
	LDP   (24+goFrame_ints)(RSP), (R0, R1)
	FMOVD (24+goFrame_floats)(RSP), F0
	RET

// The callee finds its stack arguments in this frame, and may spill the others after them.
//
// func callGo(fn unsafe.Pointer, f *goFrame, stackWords uintptr)
TEXT ·callGo(SB), NOSPLIT, $328-24 // goFrame__size
	NO_LOCAL_POINTERS
	MOVD  fn+0(FP), R26
	MOVD  f+8(FP), R19
	ADD   $goFrame_stack, R19, R0
	ADD   $8, RSP, R1
	MOVD  stackWords+16(FP), R2
	COPY_WORDS
	EACH_PAIR(LOAD, LOAD_FLOATS)
	MOVD  (R26), R19
	BL    (R19)
	MOVD  f+8(FP), R19
	STP   (R0, R1), goFrame_ints(R19)
	FMOVD F0, goFrame_floats(R19)
	RET
