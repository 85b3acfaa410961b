//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "funcdata.h"
#include "go_asm.h"
#include "trampoline.h"

ADDRESS(·shortEntry, shortCall<>)
ADDRESS(·markedEntry, markCall<>)
ADDRESS(·wordTrampoline, callWords<>)
ADDRESS(·wordErrnoTrampoline, callWordsErrno<>)

// TO_THREAD_STACK leaves the goroutine, which is in R14, as its caller's frame has it. C keeps BX, R12 and R14.
#define TO_THREAD_STACK \
	MOVQ 0(SP), AX                  \
	MOVQ AX, Goroutine_PC(R14)      \
	LEAQ 8(SP), AX                  \
	MOVQ AX, Goroutine_SP(R14)      \
	MOVQ BP, Goroutine_FP(R14)      \
	MOVQ SP, R12                    \
	MOVQ Goroutine_Thread(R14), BX  \
	MOVQ (BX), BX                   \
	MOVQ R14, Goroutine_Context(BX) \
	MOVQ TLS, AX                    \
	MOVQ BX, 0(AX)(TLS*1)           \
	MOVQ Goroutine_SP(BX), AX       \
	ANDQ $-16, AX                   \
	MOVQ AX, SP

#define TO_GOROUTINE \
	MOVQ  R12, SP                   \
	MOVQ  TLS, CX                   \
	MOVQ  R14, 0(CX)(TLS*1)         \
	MOVQ  $0, Goroutine_Context(BX) \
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
	CMPQ  Goroutine_Context(AX), $0
	JNE   short

ordinary:
	RET

short:
	MOVQ AX, BX
	MOVQ Goroutine_Context(BX), R14
	MOVQ Goroutine_FP(R14), BP
	MOVQ Goroutine_SP(R14), R12
	SUBQ $8, R12
	TO_GOROUTINE
	MOVQ ·calledBack(SB), DX
	MOVQ (DX), AX
	JMP  AX

// THIS_LANE puts the thread pointer in R13, and a lane by its hash in R12. It uses R15.
#define THIS_LANE \
	MOVQ   0(FS), R13                                \
	IMUL3Q $0x61c88647, R13, R12                     \
	SHRQ   $(44-const_laneBits-7), R12               \
	ANDL   $(((1<<const_laneBits)-1)*lane__size), R12 \
	LEAQ   ·lanes(SB), R15                           \
	ADDQ   R15, R12

// TAKE_MARK puts a mark in R12, or jumps to none. It uses R13 and R15.
#define TAKE_MARK(gate) \
	THIS_LANE                      \
	CMPQ R13, lane_thread(R12)     \
	JNE  none                      \
	MOVQ gate, R13                 \
	CMPL (R13), $0                 \
	JNE  none                      \
	ADDQ $lane_marks, R12          \
next:                              \
	CMPQ mark_gate(R12), $0        \
	JNE  taken                     \
	MOVQ R13, mark_gate(R12)

// NEXT_MARK is the rest of it, out of the way.
#define NEXT_MARK(gate) \
taken:                        \
	ADDQ $mark__size, R12     \
	MOVQ R12, R13             \
	SUBQ R15, R13             \
	ANDL $(lane__size-1), R13 \
	MOVQ gate, R13            \
	JNZ  next                 \
none:

// func thisLane() (l *lane, thread uintptr)
TEXT ·thisLane(SB), NOSPLIT|NOFRAME, $0-16
	THIS_LANE
	MOVQ R12, l+0(FP)
	MOVQ R13, thread+8(FP)
	RET

// func takeMark(gate *Gate) *mark
TEXT ·takeMark(SB), NOSPLIT|NOFRAME, $0-16
	TAKE_MARK(gate+0(FP))
	MOVQ R12, ret+8(FP)
	RET

	NEXT_MARK(gate+0(FP))
	MOVQ $0, ret+8(FP)
	RET

// GATHER extends a word from the frame at R11 into r.
#define GATHER(word, offset, r) \
	MOVQ (offset+Word_From)(word), r \
	MOVQ (R11)(r*1), r               \
	ANDQ (offset+Word_Mask)(word), r \
	XORQ (offset+Word_Sign)(word), r \
	SUBQ (offset+Word_Sign)(word), r

#define ARGUMENT(i, r) GATHER(R10, i*Word__size, r)

// GATHER_ALL takes the AX words that R10 describes to the registers and the stack, which stays aligned.
#define GATHER_ALL \
	SUBL $6, AX                 \
	JLE  registers              \
	LEAL 1(AX), CX              \
	ANDL $~1, CX                \
	SHLL $3, CX                 \
	SUBQ CX, SP                 \
	LEAQ (6*Word__size)(R10), DX \
	XORL CX, CX                 \
push:                           \
	GATHER(DX, 0, R9)           \
	MOVQ R9, (SP)(CX*8)         \
	ADDQ $Word__size, DX        \
	INCL CX                     \
	CMPL CX, AX                 \
	JB   push                   \
registers:                      \
	ARGUMENT(0, DI)             \
	ARGUMENT(1, SI)             \
	CMPL AX, $-4                \
	JLE  gathered               \
	ARGUMENT(2, DX)             \
	ARGUMENT(3, CX)             \
	ARGUMENT(4, R8)             \
	ARGUMENT(5, R9)             \
gathered:

#define LEAVE_RESULT MOVQ AX, mark_word(SI); MOVQ X0, mark_float(SI); XORL AX, AX

// int callWords(wordRequest *r)
TEXT callWords<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ wordRequest_mark(DI), SI
	MOVQ mark_gate(SI), AX
	CMPL (AX), $0
	JNE  closed
	MOVQ wordRequest_from(DI), R11
	MOVQ wordRequest_count(DI), AX
	CMPQ wordRequest_floats(DI), $0
	JNE  floats

integers:
	CMPQ  wordRequest_words(DI), $0
	JNE   gather
	PUSHQ SI
	MOVQ  wordRequest_fn(DI), R10
	CMPL  AX, $2
	JB    few
	MOVQ  0(R11), DI
	MOVQ  8(R11), SI
	JA    more

ready:
	MOVL $8, AX
	CALL R10
	POPQ SI
	LEAVE_RESULT
	RET

few:
	TESTL AX, AX
	JZ    ready
	MOVQ  0(R11), DI
	JMP   ready

more:
	MOVQ 16(R11), DX
	CMPL AX, $4
	JB   ready
	MOVQ 24(R11), CX
	JE   ready
	MOVQ 32(R11), R8
	CMPL AX, $6
	JB   ready
	MOVQ 40(R11), R9
	JMP  ready

closed:
	MOVL $const_refused, AX
	RET

floats:
	MOVQ wordRequest_floats(DI), CX
	MOVQ 0(CX), X0
	MOVQ 8(CX), X1
	MOVQ 16(CX), X2
	MOVQ 24(CX), X3
	MOVQ 32(CX), X4
	MOVQ 40(CX), X5
	MOVQ 48(CX), X6
	MOVQ 56(CX), X7
	JMP  integers

gather:
	PUSHQ BP
	MOVQ  SP, BP
	PUSHQ SI
	PUSHQ wordRequest_fn(DI)
	MOVQ  wordRequest_words(DI), R10
	GATHER_ALL
	MOVQ -16(BP), R10
	MOVL $8, AX
	CALL R10
	LEAQ -16(BP), SP
	POPQ SI
	POPQ SI
	POPQ BP
	LEAVE_RESULT
	RET

TEXT callWordsErrno<>(SB), NOSPLIT|NOFRAME, $0
	WITH_ERRNO(callWords<>)

#define SAVE_INTEGERS(at) \
	MOVQ AX, (at+0)(SP); MOVQ BX, (at+8)(SP); MOVQ CX, (at+16)(SP)  \
	MOVQ DI, (at+24)(SP); MOVQ SI, (at+32)(SP); MOVQ R8, (at+40)(SP) \
	MOVQ R9, (at+48)(SP); MOVQ R10, (at+56)(SP); MOVQ R11, (at+64)(SP)

#define DETOUR \
	MOVQ direct_detour(DX), DX \
	MOVQ (DX), R12             \
	JMP  R12

// Go's registers are saved below the stack pointer, which no signal's handler uses, and as far
// from its other arguments as in any frame.
#define SAVED -200

// Go calls this by its register convention, with the closure in DX.
TEXT shortCall<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ direct_gate(DX), R12
	CMPL (R12), $0
	JNE  detour
	CMPQ SP, Goroutine_Guard(R14) // a loop of these has no other place to be preempted
	JLS  detour
	MOVQ DX, R13
	CMPQ direct_gathered(DX), $0
	JNE  gather
	MOVQ R8, R9
	MOVQ SI, R8
	MOVQ CX, DX
	MOVQ DI, CX
	MOVQ BX, SI
	MOVQ AX, DI
	TO_THREAD_STACK

ready:
	MOVQ direct_fn(R13), R11
	MOVL $8, AX
	CALL R11
	TO_GOROUTINE
	MOVQ DX, BX
	CMPB (direct_Direct+Direct_Boolean)(R13), $0
	JNE  boolean
	RET

boolean:
	TESTB AX, AX
	SETNE AX
	RET

gather:
	SAVE_INTEGERS(SAVED)
	LEAQ SAVED(SP), R11
	TO_THREAD_STACK
	MOVQ direct_gathered(R13), R10
	MOVQ (direct_Direct+Direct_Words+8)(R13), AX
	GATHER_ALL
	JMP  ready

detour:
	DETOUR

// Go calls this too by its register convention.
TEXT markCall<>(SB), NOSPLIT|NOFRAME, $0
	TAKE_MARK(direct_gate(DX))
	JMP markedCall<>(SB)

	NEXT_MARK(direct_gate(DX))
	DETOUR

#define POINTER(i, r) MOVQ (direct_pointers+8*i)(AX), r; MOVQ (CX)(r*1), r

// The frame has room for callMarked to spill its arguments, and then for all of Go's registers.
TEXT markedCall<>(SB), NOSPLIT, $264-0
	NO_LOCAL_POINTERS
	SAVE_INTEGERS(72)
	MOVQ DX, AX
	MOVQ R12, BX
	LEAQ 72(SP), CX
	CMPB (direct_Direct+Direct_Floats)(AX), $0
	JEQ  pointers
	MOVQ X0, 72(CX)
	MOVQ X1, 80(CX)
	MOVQ X2, 88(CX)
	MOVQ X3, 96(CX)
	MOVQ X4, 104(CX)
	MOVQ X5, 112(CX)
	MOVQ X6, 120(CX)
	MOVQ X7, 128(CX)

pointers:
	CMPQ (direct_Direct+Direct_Pointers+8)(AX), $0
	JEQ  noPointers
	POINTER(0, DI)
	POINTER(1, SI)
	POINTER(2, R8)
	POINTER(3, R9)
	POINTER(4, R10)
	POINTER(5, R11)

ready:
	MOVQ  ·callMarkedFunc(SB), DX
	MOVQ  (DX), R12
	CALL  R12
	ORQ   DI, AX
	TESTB SI, SI
	JZ    noWord
	RET

noWord:
	MOVQ BX, AX
	MOVQ CX, BX
	RET

noPointers:
	XORL DI, DI
	XORL SI, SI
	XORL R8, R8
	XORL R9, R9
	XORL R10, R10
	XORL R11, R11
	JMP  ready
