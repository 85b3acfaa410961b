#include "textflag.h"
#include "go_asm.h"

GLOBL ·callTrampoline(SB), NOPTR|RODATA, $8
DATA ·callTrampoline(SB)/8, $call<>(SB)
GLOBL ·callbackEntry(SB), NOPTR|RODATA, $8
DATA ·callbackEntry(SB)/8, $callback<>(SB)

// void call(frame *f)
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BP
	MOVQ  SP, BP
	PUSHQ BX
	PUSHQ BX // keeps the stack aligned
	CALL  _cgo_topofstack(SB)
	MOVQ  DI, BX
	SUBQ  AX, BX // the frame's distance from the top of the goroutine's stack

	MOVQ  frame_fn(DI), R11
	MOVQ  frame_words(DI), R10
	MOVQ  frame_floats(DI), SI
	MOVQ  frame_count(DI), AX
	TESTQ SI, SI
	JNZ   floats

words:
	CMPQ AX, $2
	JB   few
	MOVQ 0(R10), DI
	MOVQ 8(R10), SI
	JE   ready
	MOVQ 16(R10), DX
	CMPQ AX, $4
	JB   ready
	MOVQ 24(R10), CX
	JE   ready
	MOVQ 32(R10), R8
	CMPQ AX, $6
	JB   ready
	MOVQ 40(R10), R9
	JA   stack

ready:
	MOVL $8, AX // a variadic function wants a bound on the vector registers in use
	CALL R11
	MOVQ AX, DX
	CALL _cgo_topofstack(SB)
	MOVQ DX, frame_result(AX)(BX*1)
	MOVQ X0, frame_floatResult(AX)(BX*1)
	LEAQ -16(BP), SP
	POPQ BX
	POPQ BX
	POPQ BP
	RET

few:
	TESTQ AX, AX
	JZ    ready
	MOVQ  0(R10), DI
	JMP   ready

stack:
	LEAQ -48(AX*8), R9
	SUBQ R9, SP
	ANDQ $-16, SP

copy:
	MOVQ -8(R10)(AX*8), R9
	MOVQ R9, -56(SP)(AX*8)
	DECQ AX
	CMPQ AX, $6
	JA   copy
	MOVQ 40(R10), R9
	JMP  ready

floats:
	MOVQ 0(SI), X0
	MOVQ 8(SI), X1
	MOVQ 16(SI), X2
	MOVQ 24(SI), X3
	MOVQ 32(SI), X4
	MOVQ 40(SI), X5
	MOVQ 48(SI), X6
	MOVQ 56(SI), X7
	JMP  words

// A thunk jumps here with its slot's address in R11.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	ADJSP $callbackFrame__size|8
	MOVQ  R11, callbackFrame_slot(SP)
	MOVQ  DI, callbackFrame_words+0(SP)
	MOVQ  SI, callbackFrame_words+8(SP)
	MOVQ  DX, callbackFrame_words+16(SP)
	MOVQ  CX, callbackFrame_words+24(SP)
	MOVQ  R8, callbackFrame_words+32(SP)
	MOVQ  R9, callbackFrame_words+40(SP)
	MOVQ  X0, callbackFrame_floats+0(SP)
	MOVQ  X1, callbackFrame_floats+8(SP)
	MOVQ  X2, callbackFrame_floats+16(SP)
	MOVQ  X3, callbackFrame_floats+24(SP)
	MOVQ  X4, callbackFrame_floats+32(SP)
	MOVQ  X5, callbackFrame_floats+40(SP)
	MOVQ  X6, callbackFrame_floats+48(SP)
	MOVQ  X7, callbackFrame_floats+56(SP)
	LEAQ  ((callbackFrame__size|8)+8)(SP), AX
	MOVQ  AX, callbackFrame_stack(SP)

	// crosscall2(fn, frame, unused, context) saves the C registers and enters Go.
	MOVQ ·dispatchFunc(SB), DI
	MOVQ (DI), DI
	MOVQ SP, SI
	XORL CX, CX
	CALL crosscall2(SB)

	MOVQ  callbackFrame_result(SP), AX
	MOVQ  AX, X0
	ADJSP $-(callbackFrame__size|8)
	RET

GLOBL ·fixedThunks(SB), NOPTR|RODATA, $8
DATA ·fixedThunks(SB)/8, $fixed<>(SB)

#include "fixed_x86.h"

TEXT fromFixed<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ 0(SP), R11
	ADDQ $8, SP
	DECQ R11 // into the thunk that called
	JMP  callback<>(SB)

// func framePointer() uintptr
TEXT ·framePointer(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ BP, ret+0(FP)
	RET

// func stackTop() uintptr
TEXT ·stackTop(SB), NOSPLIT, $0-8
	CALL _cgo_topofstack(SB)
	MOVQ AX, ret+0(FP)
	RET
