//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "go_asm.h"

// TO_THREAD_STACK leaves the goroutine as its caller's frame has it, and keeps that in R19.
// It uses R0.
#define TO_THREAD_STACK \
	MOVD g, R19                       \
	MOVD RSP, R0                      \
	STP  (R0, R30), goroutine_SP(R19) \
	MOVD R29, goroutine_FP(R19)       \
	MOVD goroutine_Thread(R19), R20   \
	MOVD (R20), R20                   \
	MOVD R19, goroutine_Context(R20)  \
	MOVD R20, g                       \
	BL   runtime·save_g(SB)           \
	MOVD goroutine_SP(R20), R0        \
	SUB  $16, R0                      \
	MOVD R0, RSP

// TO_GOROUTINE takes the goroutine in R19, and the thread's g in R20. It keeps R0.
#define TO_GOROUTINE \
	MOVD R0, R9                     \
	MOVD goroutine_SP(R19), R0      \
	MOVD R0, RSP                    \
	MOVD R19, g                     \
	BL   runtime·save_g(SB)         \
	MOVD ZR, goroutine_Context(R20) \
	MOVD goroutine_FP(R19), R29     \
	MOVD goroutine_PC(R19), R30     \
	MOVD R9, R0

// func shortcall(trampoline uintptr, r *request) int32
TEXT ·shortcall(SB), NOSPLIT|NOFRAME, $0-20
	MOVD trampoline+0(FP), R16
	MOVD r+8(FP), R9
	TO_THREAD_STACK
	MOVD R9, R0
	BL   (R16)
	TO_GOROUTINE
	MOVW R0, ret+16(FP)
	RET

// func leaveShort()
TEXT ·leaveShort(SB), NOSPLIT|NOFRAME, $0-0
	MOVD R30, R9
	BL   runtime·load_g(SB)
	MOVD R9, R30
	CBZ  g, ordinary
	MOVD goroutine_Context(g), R9
	CBNZ R9, short

ordinary:
	RET

short:
	MOVD R9, R19
	MOVD g, R20
	TO_GOROUTINE
	MOVD ·calledBack(SB), R26
	MOVD (R26), R16
	B    (R16)

GLOBL ·shortcutEntry(SB), NOPTR|RODATA, $8
DATA ·shortcutEntry(SB)/8, $shortcut<>(SB)

// Go's registers are saved below the stack pointer, which no signal's handler uses, and below
// the caller's frame pointer there.
#define SAVED 144
#define GATHER(i, r) \
	MOVD (shortcut_words+i*Word__size+Word_From)(R26), R9         \
	LDP  (shortcut_words+i*Word__size+Word_Mask)(R26), (R10, R11) \
	MOVD (R16)(R9), r                                             \
	AND  R10, r                                                   \
	EOR  R11, r                                                   \
	SUB  R11, r

// Go calls this by its register convention, with the closure in R26. Floats are in place.
TEXT shortcut<>(SB), NOSPLIT|NOFRAME, $0
	MOVD  shortcut_closed(R26), R16
	MOVWU (R16), R16
	CBNZ  R16, detour
	MOVBU shortcut_inOrder(R26), R16
	CBZ   R16, gather

ready:
	MOVD  R0, R9
	TO_THREAD_STACK
	MOVD  R9, R0
	MOVD  shortcut_fn(R26), R16
	BL    (R16)
	TO_GOROUTINE
	MOVBU shortcut_boolean(R26), R9
	CBZ   R9, done
	TST   $0xff, R0
	CSET  NE, R0

done:
	RET

gather:
	SUB $SAVED, RSP, R16
	STP (R0, R1), 0(R16)
	STP (R2, R3), 16(R16)
	STP (R4, R5), 32(R16)
	STP (R6, R7), 48(R16)
	STP (R8, R9), 64(R16)
	STP (R10, R11), 80(R16)
	STP (R12, R13), 96(R16)
	STP (R14, R15), 112(R16)
	GATHER(0, R0)
	GATHER(1, R1)
	GATHER(2, R2)
	GATHER(3, R3)
	GATHER(4, R4)
	GATHER(5, R5)
	GATHER(6, R6)
	GATHER(7, R7)
	B   ready

detour:
	MOVD shortcut_detour(R26), R26
	MOVD (R26), R16
	B    (R16)
