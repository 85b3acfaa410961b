//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"
#include "trampoline.h"

ADDRESS(·shortEntry, shortCall<>)
ADDRESS(·markedEntry, markCall<>)
ADDRESS(·wordTrampoline, callWords<>)
ADDRESS(·wordErrnoTrampoline, callWordsErrno<>)

// TO_THREAD_STACK leaves the goroutine as its caller's frame has it, and keeps that in R19.
// It uses R0.
#define TO_THREAD_STACK \
	MOVD g, R19                       \
	MOVD RSP, R0                      \
	STP  (R0, R30), Goroutine_SP(R19) \
	MOVD R29, Goroutine_FP(R19)       \
	MOVD Goroutine_Thread(R19), R20   \
	MOVD (R20), R20                   \
	MOVD R19, Goroutine_Context(R20)  \
	MOVD R20, g                       \
	BL   runtime·save_g(SB)           \
	MOVD Goroutine_SP(R20), R0        \
	SUB  $16, R0                      \
	MOVD R0, RSP

// TO_GOROUTINE takes the goroutine in R19, and the thread's g in R20. It keeps R0.
#define TO_GOROUTINE \
	MOVD R0, R9                     \
	MOVD Goroutine_SP(R19), R0      \
	MOVD R0, RSP                    \
	MOVD R19, g                     \
	BL   runtime·save_g(SB)         \
	MOVD ZR, Goroutine_Context(R20) \
	MOVD Goroutine_FP(R19), R29     \
	MOVD Goroutine_PC(R19), R30     \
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
	MOVD Goroutine_Context(g), R9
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

// THIS_LANE puts the thread pointer in R17, and a lane by its hash in R19. It uses R16.
#define THIS_LANE \
	MRS  TPIDR_EL0, R17                                   \
	MOVD $0x61c88647, R19                                 \
	MUL  R17, R19                                         \
	UBFX $(44-const_laneBits), R19, $const_laneBits, R19 \
	MOVD $·lanes(SB), R16                                 \
	ADD  R19<<7, R16, R19 /* lane__size */

// TAKE_MARK puts a mark for the gate in R20 in R19, or jumps to none. It uses R16 and R17.
#define TAKE_MARK \
	THIS_LANE                    \
	MOVD  lane_thread(R19), R16  \
	CMP   R16, R17               \
	BNE   none                   \
	MOVWU (R20), R16             \
	CBNZ  R16, none              \
	ADD   $lane__size, R19, R17  \
	ADD   $lane_marks, R19       \
next:                            \
	LDAR  (R19), R16             \
	CBZ   R16, free              \
	ADD   $mark__size, R19       \
	CMP   R17, R19               \
	BNE   next                   \
	B     none                   \
free:                            \
	STLR  R20, (R19)

// func thisLane() (l *lane, thread uintptr)
TEXT ·thisLane(SB), NOSPLIT|NOFRAME, $0-16
	THIS_LANE
	MOVD R19, l+0(FP)
	MOVD R17, thread+8(FP)
	RET

// func takeMark(gate *Gate) *mark
TEXT ·takeMark(SB), NOSPLIT|NOFRAME, $0-16
	MOVD gate+0(FP), R20
	TAKE_MARK
	MOVD R19, ret+8(FP)
	RET

none:
	MOVD ZR, ret+8(FP)
	RET

// GATHER extends the word that R14 describes, from the frame at R16, into r. It goes on to the next,
// unless R15, which counts them, is 0.
#define GATHER(r) \
	CBZ    R15, ready           \
	MOVD.P Word_Mask(R14), r    \
	LDP.P  16(R14), (R10, R11)  \
	MOVD   (R16)(r), r          \
	AND    R10, r               \
	EOR    R11, r               \
	SUB    R11, r               \
	SUB    $1, R15

// GATHER_ALL takes them to the registers and the stack, and goes to ready.
#define GATHER_ALL \
	GATHER(R0); GATHER(R1); GATHER(R2); GATHER(R3); GATHER(R4); GATHER(R5); GATHER(R6); GATHER(R7) \
	MOVD   RSP, R12    \
	SUB    R15<<3, R12 \
	AND    $~15, R12   \
	MOVD   R12, RSP    \
push:                  \
	GATHER(R9)         \
	MOVD.P R9, 8(R12)  \
	B      push

// NEXT does so for words that are in a row.
#define NEXT(r) CBZ R15, ready; MOVD.P 8(R16), r; SUB $1, R15

// int callWords(wordRequest *r)
TEXT callWords<>(SB), NOSPLIT|NOFRAME, $0
	LDP   wordRequest_fn(R0), (R17, R9)
	MOVD  mark_gate(R9), R10
	LDARW (R10), R10
	CBZ   R10, open
	MOVW  $const_refused, R0
	RET

open:
	SUB   $32, RSP
	STP   (R29, R30), 0(RSP)
	MOVD  R9, 16(RSP)
	MOVD  RSP, R29
	LDP   wordRequest_from(R0), (R16, R14)
	LDP   wordRequest_count(R0), (R15, R9)
	CBZ   R9, integers
	FLDPD 0(R9), (F0, F1)
	FLDPD 16(R9), (F2, F3)
	FLDPD 32(R9), (F4, F5)
	FLDPD 48(R9), (F6, F7)

integers:
	CBNZ R14, gather
	NEXT(R0); NEXT(R1); NEXT(R2); NEXT(R3); NEXT(R4); NEXT(R5); NEXT(R6); NEXT(R7)
	B    ready

gather:
	GATHER_ALL

ready:
	BL    (R17)
	MOVD  R29, RSP
	MOVD  16(RSP), R9
	MOVD  R0, mark_word(R9)
	FMOVD F0, mark_float(R9)
	MOVD  ZR, R0
	LDP   0(RSP), (R29, R30)
	ADD   $32, RSP
	RET

TEXT callWordsErrno<>(SB), NOSPLIT|NOFRAME, $0
	WITH_ERRNO(callWords<>)

#define SAVE_INTEGERS \
	STP (R0, R1), 0(R16); STP (R2, R3), 16(R16); STP (R4, R5), 32(R16); STP (R6, R7), 48(R16) \
	STP (R8, R9), 64(R16); STP (R10, R11), 80(R16); STP (R12, R13), 96(R16); STP (R14, R15), 112(R16)

#define DETOUR \
	MOVD direct_detour(R26), R26 \
	MOVD (R26), R16              \
	B    (R16)

// Go calls this by its register convention, with the closure in R26.
TEXT shortCall<>(SB), NOSPLIT|NOFRAME, $0
	MOVD  direct_gate(R26), R16
	MOVWU (R16), R16
	CBNZ  R16, detour
	MOVD  Goroutine_Guard(g), R16 // a loop of these has no other place to be preempted
	CMP   R16, RSP
	BLS   detour
	MOVD  direct_gathered(R26), R16
	CBNZ  R16, gather
	MOVD  R0, R9
	TO_THREAD_STACK
	MOVD  R9, R0

ready:
	MOVD  direct_fn(R26), R16
	BL    (R16)
	TO_GOROUTINE
	MOVBU (direct_Direct+Direct_Boolean)(R26), R9
	CBZ   R9, done
	TST   $0xff, R0
	CSET  NE, R0

done:
	RET

	// Go's registers are saved below the stack pointer, which no signal's handler uses, and as far
	// from its other arguments as in any frame.
gather:
	SUB $264, RSP, R16
	SAVE_INTEGERS
	TO_THREAD_STACK
	LDP (direct_Direct+Direct_Words)(R26), (R14, R15)
	GATHER_ALL

detour:
	DETOUR

// Go calls this too by its register convention.
TEXT markCall<>(SB), NOSPLIT|NOFRAME, $0
	MOVD direct_gate(R26), R20
	TAKE_MARK
	B    markedCall<>(SB)

none:
	DETOUR

#define POINTER(i, r) MOVD (direct_pointers+8*i)(R0), r; MOVD (R2)(r), r

// The frame has room for callMarked to spill its arguments, and then for all of Go's registers.
TEXT markedCall<>(SB), NOSPLIT, $336-0
	NO_LOCAL_POINTERS
	ADD   $88, RSP, R16
	SAVE_INTEGERS
	FSTPD (F0, F1), 128(R16)
	FSTPD (F2, F3), 144(R16)
	FSTPD (F4, F5), 160(R16)
	FSTPD (F6, F7), 176(R16)
	MOVD  R26, R0
	MOVD  R19, R1
	MOVD  R16, R2
	MOVD  (direct_Direct+Direct_Pointers+8)(R0), R3
	CBZ   R3, noPointers
	POINTER(0, R3)
	POINTER(1, R4)
	POINTER(2, R5)
	POINTER(3, R6)
	POINTER(4, R7)
	POINTER(5, R8)

ready:
	MOVD ·callMarkedFunc(SB), R26
	MOVD (R26), R16
	BL   (R16)
	ORR  R3, R0
	TBNZ $0, R4, done
	MOVD R1, R0
	MOVD R2, R1

done:
	RET

noPointers:
	MOVD ZR, R4
	MOVD ZR, R5
	MOVD ZR, R6
	MOVD ZR, R7
	MOVD ZR, R8
	B    ready
