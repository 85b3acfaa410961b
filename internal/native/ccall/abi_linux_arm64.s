#include "textflag.h"
#include "go_asm.h"

GLOBL ·callTrampoline(SB), NOPTR|RODATA, $8
DATA ·callTrampoline(SB)/8, $call<>(SB)
GLOBL ·callbackEntry(SB), NOPTR|RODATA, $8
DATA ·callbackEntry(SB)/8, $callback<>(SB)

// void call(frame *f)
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	SUB  $32, RSP
	STP  (R29, R30), 0(RSP)
	STP  (R19, R20), 16(RSP)
	MOVD RSP, R29
	MOVD R0, R20
	BL   _cgo_topofstack(SB)
	SUB  R0, R20, R19 // the frame's distance from the top of the goroutine's stack

	MOVD  frame_floats(R20), R9
	CBZ   R9, words
	FLDPD 0(R9), (F0, F1)
	FLDPD 16(R9), (F2, F3)
	FLDPD 32(R9), (F4, F5)
	FLDPD 48(R9), (F6, F7)

	// Copy all the words to the stack, and then pop the first eight.
words:
	MOVD frame_words(R20), R9
	MOVD frame_count(R20), R10
	ADD  $9, R10, R11
	AND  $~1, R11
	SUB  R11<<3, R29, R11
	MOVD R11, RSP
	CBZ  R10, ready

copy:
	MOVD.P 8(R9), R12
	MOVD.P R12, 8(R11)
	SUB    $1, R10
	CBNZ   R10, copy

ready:
	LDP  0(RSP), (R0, R1)
	LDP  16(RSP), (R2, R3)
	LDP  32(RSP), (R4, R5)
	LDP  48(RSP), (R6, R7)
	ADD  $64, RSP, R9
	MOVD R9, RSP
	MOVD frame_fn(R20), R16
	BL   (R16)

	MOVD  R0, R20
	BL    _cgo_topofstack(SB)
	ADD   R19, R0
	MOVD  R20, frame_result(R0)
	FMOVD F0, frame_floatResult(R0)
	MOVD  R29, RSP
	LDP   0(RSP), (R29, R30)
	LDP   16(RSP), (R19, R20)
	ADD   $32, RSP
	RET

#define FRAME 32
#define SIZE ((FRAME+callbackFrame__size+15)&~15)

// A thunk jumps here with its slot's address in R16.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	SUB   $SIZE, RSP
	STP   (R29, R30), 0(RSP)
	MOVD  R27, 16(RSP) // the assembler's scratch register, which C expects kept
	MOVD  RSP, R29
	ADD   $FRAME, RSP, R9
	MOVD  R16, callbackFrame_slot(R9)
	STP   (R0, R1), callbackFrame_words+0(R9)
	STP   (R2, R3), callbackFrame_words+16(R9)
	STP   (R4, R5), callbackFrame_words+32(R9)
	STP   (R6, R7), callbackFrame_words+48(R9)
	FSTPD (F0, F1), callbackFrame_floats+0(R9)
	FSTPD (F2, F3), callbackFrame_floats+16(R9)
	FSTPD (F4, F5), callbackFrame_floats+32(R9)
	FSTPD (F6, F7), callbackFrame_floats+48(R9)
	ADD   $SIZE, RSP, R10
	MOVD  R10, callbackFrame_stack(R9)

	// crosscall2(fn, frame, unused, context) saves the C registers and enters Go.
	MOVD ·dispatchFunc(SB), R0
	MOVD (R0), R0
	MOVD R9, R1
	MOVD ZR, R3
	BL   crosscall2(SB)

	MOVD  (FRAME+callbackFrame_result)(RSP), R0
	FMOVD R0, F0
	MOVD  16(RSP), R27
	LDP   0(RSP), (R29, R30)
	ADD   $SIZE, RSP
	RET

GLOBL ·fixedThunks(SB), NOPTR|RODATA, $8
DATA ·fixedThunks(SB)/8, $fixed<>(SB)

#define THUNK WORD $0x10000010; B callback<>(SB) // adr x16, .
#define TIMES8(x) x; x; x; x; x; x; x; x

TEXT fixed<>(SB), NOSPLIT|NOFRAME, $0
	TIMES8(TIMES8(TIMES8(THUNK; THUNK; THUNK; THUNK)))

// func framePointer() uintptr
TEXT ·framePointer(SB), NOSPLIT|NOFRAME, $0-8
	MOVD R29, ret+0(FP)
	RET

// func stackTop() uintptr
TEXT ·stackTop(SB), NOSPLIT, $0-8
	BL   _cgo_topofstack(SB)
	MOVD R0, ret+0(FP)
	RET
