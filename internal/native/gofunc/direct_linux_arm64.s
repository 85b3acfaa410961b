//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"

GLOBL ·boundEntry(SB), NOPTR|RODATA, $8
DATA ·boundEntry(SB)/8, $bound<>(SB)

#define EACH_PAIR(ints, floats) \
	ints(R0, R1, 0); ints(R2, R3, 16); ints(R4, R5, 32); ints(R6, R7, 48)              \
	ints(R8, R9, 64); ints(R10, R11, 80); ints(R12, R13, 96); ints(R14, R15, 112)      \
	floats(F0, F1, 128); floats(F2, F3, 144); floats(F4, F5, 160); floats(F6, F7, 176) \
	floats(F8, F9, 192); floats(F10, F11, 208); floats(F12, F13, 224); floats(F14, F15, 240)
#define SAVE(a, b, at) STP (a, b), at(R19)
#define SAVE_FLOATS(a, b, at) FSTPD (a, b), at(R19)
#define LOAD(a, b, at) LDP at(R19), (a, b)
#define LOAD_FLOATS(a, b, at) FLDPD at(R19), (a, b)

// COPY_WORDS copies stackWords words, between the frame at R0 and the stack at R1.
#define COPY_WORDS(from, to) \
	ADD    $goFrame_stack, R19, R0 \
	ADD    $8, RSP, R1             \
	MOVD   stackWords+16(FP), R2   \
	CBZ    R2, 5(PC)               \
	MOVD.P 8(from), R3             \
	MOVD.P R3, 8(to)               \
	SUB    $1, R2                  \
	CBNZ   R2, -3(PC)

// Go calls this by its register convention, with the binding in R26.
TEXT bound<>(SB), NOSPLIT, $272-0 // 16+goRegisters__size
	NO_LOCAL_POINTERS
	ADD $24, RSP, R19
	EACH_PAIR(SAVE, SAVE_FLOATS)
	STP (R26, R19), 8(RSP)
	BL  ·enterBound(SB)
	ADD $24, RSP, R19
	EACH_PAIR(LOAD, LOAD_FLOATS)
	RET

// The callee finds its stack arguments in this frame, and may spill the others after them.
//
// func callGo(fn unsafe.Pointer, f *goRegisters, stackWords uintptr)
TEXT ·callGo(SB), $1536-24 // goFrame__size, and padding among the spilled
	NO_LOCAL_POINTERS
	MOVD fn+0(FP), R26
	MOVD f+8(FP), R19
	COPY_WORDS(R0, R1)
	EACH_PAIR(LOAD, LOAD_FLOATS)
	MOVD (R26), R19
	BL   (R19)
	MOVD f+8(FP), R19
	EACH_PAIR(SAVE, SAVE_FLOATS)
	COPY_WORDS(R1, R0)
	RET
