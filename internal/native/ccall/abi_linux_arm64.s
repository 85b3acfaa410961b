#include "textflag.h"
#include "go_asm.h"
#include "trampoline.h"

ADDRESS(·callTrampoline, call<>)
ADDRESS(·errnoTrampoline, errno<>)
ADDRESS(·callbackEntry, callback<>)
ADDRESS(·bindThread, bindThread<>)
ADDRESS(·unbindThread, unbindThread<>)
ADDRESS(·runtimeBindThread, _cgo_bindm)
ADDRESS(·runtimeKeyCreated, _cgo_pthread_key_created)

// COPY_WORDS copies R11 words from R10 to R12.
#define COPY_WORDS \
	CBZ    R11, 5(PC)  \
	MOVD.P 8(R10), R13 \
	MOVD.P R13, 8(R12) \
	SUB    $1, R11     \
	CBNZ   R11, -3(PC)

// PUSH_WORDS copies a slice to the stack, whose top is also in R14.
#define PUSH_WORDS(slice) \
	LDP  slice(R9), (R10, R11) \
	SUB  R11<<3, R14           \
	AND  $~15, R14             \
	MOVD R14, RSP              \
	MOVD R14, R12              \
	COPY_WORDS

// int call(request *r)
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	MOVD  request_closed(R0), R9
	CBZ   R9, open
	LDARW (R9), R9
	CBZ   R9, open
	MOVW  $const_refused, R0
	RET

open:
	SUB  $48, RSP
	STP  (R29, R30), 0(RSP)
	STP  (R19, R20), 16(RSP)
	MOVD R21, 32(RSP)
	MOVD RSP, R29
	MOVD R0, R20
	BL   _cgo_topofstack(SB)
	SUB  R0, R20, R19 // the request's distance from the top of the goroutine's stack

	MOVD request_frame(R20), R15
	MOVD Frame_Memory(R15), R9
	CBZ  R9, ready
	MOVD R29, R14
	PUSH_WORDS(Memory_Copies)
	MOVD R14, 40(R29)
	PUSH_WORDS(Memory_Stack)
	MOVD 40(R29), R0
	SUB  $(8*const_StackWord), R14
	LDP  Memory_Relative(R9), (R10, R11)
	CBZ  R11, ready

relocate:
	MOVWU.P 4(R10), R12
	CMP     $const_StackWord, R12
	CSEL    LO, R15, R14, R1
	MOVD    (R1)(R12<<3), R13
	ADD     R0, R13
	MOVD    R13, (R1)(R12<<3)
	SUB     $1, R11
	CBNZ    R11, relocate

ready:
	LDP   Registers_Ints+0(R15), (R0, R1)
	LDP   Registers_Ints+16(R15), (R2, R3)
	LDP   Registers_Ints+32(R15), (R4, R5)
	LDP   Registers_Ints+48(R15), (R6, R7)
	MOVD  Registers_Ints+64(R15), R8
	FLDPD Registers_Floats+0(R15), (F0, F1)
	FLDPD Registers_Floats+16(R15), (F2, F3)
	FLDPD Registers_Floats+32(R15), (F4, F5)
	FLDPD Registers_Floats+48(R15), (F6, F7)
	MOVD  request_fn(R20), R16
	BL    (R16)

	MOVD  R0, R20
	MOVD  R1, R21
	BL    _cgo_topofstack(SB)
	ADD   R19, R0
	MOVD  request_frame(R0), R15
	STP   (R20, R21), Registers_Ints(R15)
	FSTPD (F0, F1), Registers_Floats+0(R15)
	FSTPD (F2, F3), Registers_Floats+16(R15)
	MOVD  Frame_Memory(R15), R9
	CBZ   R9, done
	MOVD  40(R29), R10
	LDP   Memory_Copies(R9), (R12, R11)
	COPY_WORDS

done:
	MOVD ZR, R0
	MOVD R29, RSP
	LDP  0(RSP), (R29, R30)
	LDP  16(RSP), (R19, R20)
	MOVD 32(RSP), R21
	ADD  $48, RSP
	RET

TEXT errno<>(SB), NOSPLIT|NOFRAME, $0
	WITH_ERRNO(call<>)

#define FRAME 32
#define SIZE ((FRAME+Callback__size+15)&~15)

// A thunk jumps here with its slot's address in R16.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	SUB   $SIZE, RSP
	STP   (R29, R30), 0(RSP)
	STP   (R27, g), 16(RSP) // which Go's code uses, and C expects kept
	MOVD  RSP, R29
	ADD   $FRAME, RSP, R9
	MOVD  R16, Callback_slot(R9)
	STP   (R0, R1), Registers_Ints+0(R9)
	STP   (R2, R3), Registers_Ints+16(R9)
	STP   (R4, R5), Registers_Ints+32(R9)
	STP   (R6, R7), Registers_Ints+48(R9)
	MOVD  R8, Registers_Ints+64(R9)
	FSTPD (F0, F1), Registers_Floats+0(R9)
	FSTPD (F2, F3), Registers_Floats+16(R9)
	FSTPD (F4, F5), Registers_Floats+32(R9)
	FSTPD (F6, F7), Registers_Floats+48(R9)
	ADD   $SIZE, RSP, R10
	MOVD  R10, Callback_Stack(R9)
#ifdef Goroutine__size
	BL    ·leaveShort(SB)
#endif

	// crosscall2(fn, frame, unused, context) saves the C registers and enters Go.
	MOVD ·dispatchFunc(SB), R0
	MOVD (R0), R0
	ADD  $FRAME, RSP, R1
	MOVD ZR, R3
	BL   crosscall2(SB)

	LDP   (FRAME+Registers_Ints)(RSP), (R0, R1)
	FLDPD (FRAME+Registers_Floats)(RSP), (F0, F1)
	FLDPD (FRAME+Registers_Floats+16)(RSP), (F2, F3)
	LDP   16(RSP), (R27, g)
	LDP   0(RSP), (R29, R30)
	ADD   $SIZE, RSP
	RET

// void bindThread(void *g)
TEXT bindThread<>(SB), NOSPLIT|NOFRAME, $0
	MOVD  R0, R1
	MOVD  $·threadKey(SB), R0
	MOVWU (R0), R0
	MOVD  $·setSpecific(SB), R16
	MOVD  (R16), R16
	B     (R16)

// void unbindThread(void *g)
TEXT unbindThread<>(SB), NOSPLIT|NOFRAME, $0
	MOVD R0, R1
	MOVD ZR, R0
	MOVD ZR, R3
	B    crosscall2(SB)

ADDRESS(·fixedThunks, fixed<>)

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
