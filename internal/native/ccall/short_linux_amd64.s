//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "go_asm.h"

// TO_THREAD_STACK leaves the goroutine, which is in R14, as its caller's frame has it. C keeps BX, R12 and R14.
#define TO_THREAD_STACK \
	MOVQ 0(SP), AX                  \
	MOVQ AX, goroutine_PC(R14)      \
	LEAQ 8(SP), AX                  \
	MOVQ AX, goroutine_SP(R14)      \
	MOVQ BP, goroutine_FP(R14)      \
	MOVQ SP, R12                    \
	MOVQ goroutine_Thread(R14), BX  \
	MOVQ (BX), BX                   \
	MOVQ R14, goroutine_Context(BX) \
	MOVQ TLS, AX                    \
	MOVQ BX, 0(AX)(TLS*1)           \
	MOVQ goroutine_SP(BX), AX       \
	ANDQ $-16, AX                   \
	MOVQ AX, SP

#define TO_GOROUTINE \
	MOVQ  R12, SP                   \
	MOVQ  TLS, CX                   \
	MOVQ  R14, 0(CX)(TLS*1)         \
	MOVQ  $0, goroutine_Context(BX) \
	XORPS X15, X15

// func shortcall(trampoline uintptr, r *request) int32
TEXT ·shortcall(SB), NOSPLIT|NOFRAME, $0-20
	MOVQ trampoline+0(FP), R11
	MOVQ r+8(FP), DI
	MOVQ TLS, AX
	MOVQ 0(AX)(TLS*1), R14
	TO_THREAD_STACK
	CALL R11
	TO_GOROUTINE
	MOVL AX, ret+16(FP)
	RET

// func leaveShort()
TEXT ·leaveShort(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ  TLS, AX
	MOVQ  0(AX)(TLS*1), AX
	TESTQ AX, AX
	JZ    ordinary
	CMPQ  goroutine_Context(AX), $0
	JNE   short

ordinary:
	RET

short:
	MOVQ AX, BX
	MOVQ goroutine_Context(BX), R14
	MOVQ goroutine_FP(R14), BP
	MOVQ goroutine_SP(R14), R12
	SUBQ $8, R12
	TO_GOROUTINE
	MOVQ ·calledBack(SB), DX
	MOVQ (DX), AX
	JMP  AX

GLOBL ·shortcutEntry(SB), NOPTR|RODATA, $8
DATA ·shortcutEntry(SB)/8, $shortcut<>(SB)

// Go's registers are saved below the stack pointer, which no signal's handler uses.
#define SAVED -72
#define GATHER(i, r) \
	MOVQ (shortcut_words+i*Word__size+Word_From)(R13), AX \
	MOVQ SAVED(SP)(AX*1), r                               \
	ANDQ (shortcut_words+i*Word__size+Word_Mask)(R13), r  \
	MOVQ (shortcut_words+i*Word__size+Word_Sign)(R13), AX \
	XORQ AX, r                                            \
	SUBQ AX, r

// Go calls this by its register convention, with the closure in DX. Floats are in place.
TEXT shortcut<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ shortcut_closed(DX), R12
	CMPL (R12), $0
	JNE  detour
	MOVQ DX, R13
	CMPB shortcut_inOrder(DX), $0
	JEQ  gather
	MOVQ R8, R9
	MOVQ SI, R8
	MOVQ CX, DX
	MOVQ DI, CX
	MOVQ BX, SI
	MOVQ AX, DI

ready:
	TO_THREAD_STACK
	MOVQ shortcut_fn(R13), R11
	MOVL $8, AX
	CALL R11
	TO_GOROUTINE
	CMPB shortcut_boolean(R13), $0
	JNE  boolean
	RET

boolean:
	TESTB AX, AX
	SETNE AX
	RET

gather:
	MOVQ AX, (SAVED+0)(SP)
	MOVQ BX, (SAVED+8)(SP)
	MOVQ CX, (SAVED+16)(SP)
	MOVQ DI, (SAVED+24)(SP)
	MOVQ SI, (SAVED+32)(SP)
	MOVQ R8, (SAVED+40)(SP)
	MOVQ R9, (SAVED+48)(SP)
	MOVQ R10, (SAVED+56)(SP)
	MOVQ R11, (SAVED+64)(SP)
	GATHER(0, DI)
	GATHER(1, SI)
	GATHER(2, DX)
	GATHER(3, CX)
	GATHER(4, R8)
	GATHER(5, R9)
	JMP  ready

detour:
	MOVQ shortcut_detour(DX), DX
	MOVQ (DX), R12
	JMP  R12
