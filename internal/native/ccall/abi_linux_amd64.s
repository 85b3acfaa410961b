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

// COPY_WORDS copies CX words, and uses R8.
#define COPY_WORDS(from, to) \
	JMP  3(PC)              \
	MOVQ (from)(CX*8), R8   \
	MOVQ R8, (to)(CX*8)     \
	DECQ CX                 \
	JGE  -3(PC)

// int call(request *r)
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  request_closed(DI), AX
	TESTQ AX, AX
	JZ    open
	CMPL  (AX), $0
	JEQ   open
	MOVL  $const_refused, AX
	RET

open:
	PUSHQ BP
	MOVQ  SP, BP
	PUSHQ BX
	PUSHQ BX // -16(BP) is the address of the copies
	CALL  _cgo_topofstack(SB)
	MOVQ  DI, BX
	SUBQ  AX, BX // the request's distance from the top of the goroutine's stack

	MOVQ  request_fn(DI), R11
	MOVQ  request_frame(DI), R10
	MOVQ  Frame_Memory(R10), DX
	TESTQ DX, DX
	JNZ   memory

ready:
	MOVQ Registers_Ints+0(R10), DI
	MOVQ Registers_Ints+8(R10), SI
	MOVQ Registers_Ints+16(R10), DX
	MOVQ Registers_Ints+24(R10), CX
	MOVQ Registers_Ints+32(R10), R8
	MOVQ Registers_Ints+40(R10), R9
	MOVQ Registers_Floats+0(R10), X0
	MOVQ Registers_Floats+8(R10), X1
	MOVQ Registers_Floats+16(R10), X2
	MOVQ Registers_Floats+24(R10), X3
	MOVQ Registers_Floats+32(R10), X4
	MOVQ Registers_Floats+40(R10), X5
	MOVQ Registers_Floats+48(R10), X6
	MOVQ Registers_Floats+56(R10), X7
	MOVL $8, AX // a variadic function wants a bound on the vector registers in use
	CALL R11
	MOVQ AX, SI
	CALL _cgo_topofstack(SB)
	MOVQ request_frame(AX)(BX*1), R10
	MOVQ SI, Registers_Ints+0(R10)
	MOVQ DX, Registers_Ints+8(R10)
	MOVQ X0, Registers_Floats+0(R10)
	MOVQ X1, Registers_Floats+8(R10)
	MOVQ Frame_Memory(R10), DX
	TESTQ DX, DX
	JNZ  copyBack

done:
	XORL AX, AX
	POPQ BX
	POPQ BX
	POPQ BP
	RET

copyBack:
	MOVQ -16(BP), SI
	MOVQ Memory_Copies(DX), DI
	MOVQ Memory_Copies+8(DX), CX
	COPY_WORDS(SI, DI)
	LEAQ -16(BP), SP
	JMP  done

// PUSH_WORDS copies a slice to the stack.
#define PUSH_WORDS(slice) \
	MOVQ slice(DX), SI    \
	MOVQ slice+8(DX), CX  \
	LEAQ 0(CX*8), AX      \
	SUBQ AX, SP           \
	ANDQ $-16, SP         \
	COPY_WORDS(SI, SP)

memory:
	PUSH_WORDS(Memory_Copies)
	MOVQ SP, DI
	MOVQ SP, -16(BP)
	PUSH_WORDS(Memory_Stack)
	CMPQ Memory_Relative+8(DX), $0
	JEQ  ready
	ADDQ DI, Registers_Ints(R10) // nothing but a result passes by address
	JMP  ready

TEXT errno<>(SB), NOSPLIT|NOFRAME, $0
	WITH_ERRNO(call<>)

// A thunk jumps here with its slot's address in R11.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
#ifdef Goroutine__size
	CALL  ·leaveShort(SB)
#endif
	ADJSP $Callback__size|8
	MOVQ  R11, Callback_slot(SP)
	MOVQ  DI, Registers_Ints+0(SP)
	MOVQ  SI, Registers_Ints+8(SP)
	MOVQ  DX, Registers_Ints+16(SP)
	MOVQ  CX, Registers_Ints+24(SP)
	MOVQ  R8, Registers_Ints+32(SP)
	MOVQ  R9, Registers_Ints+40(SP)
	MOVQ  X0, Registers_Floats+0(SP)
	MOVQ  X1, Registers_Floats+8(SP)
	MOVQ  X2, Registers_Floats+16(SP)
	MOVQ  X3, Registers_Floats+24(SP)
	MOVQ  X4, Registers_Floats+32(SP)
	MOVQ  X5, Registers_Floats+40(SP)
	MOVQ  X6, Registers_Floats+48(SP)
	MOVQ  X7, Registers_Floats+56(SP)
	LEAQ  ((Callback__size|8)+8)(SP), AX
	MOVQ  AX, Callback_Stack(SP)

	// crosscall2(fn, frame, unused, context) saves the C registers and enters Go.
	MOVQ ·dispatchFunc(SB), DI
	MOVQ (DI), DI
	MOVQ SP, SI
	XORL CX, CX
	CALL crosscall2(SB)

	MOVQ  Registers_Ints+0(SP), AX
	MOVQ  Registers_Ints+8(SP), DX
	MOVQ  Registers_Floats+0(SP), X0
	MOVQ  Registers_Floats+8(SP), X1
	ADJSP $-(Callback__size|8)
	RET

// void bindThread(void *g)
TEXT bindThread<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ DI, SI
	MOVL ·threadKey(SB), DI
	MOVQ ·setSpecific(SB), AX
	JMP  AX

// void unbindThread(void *g)
TEXT unbindThread<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ DI, SI
	XORL DI, DI
	XORL CX, CX
	JMP  crosscall2(SB)

ADDRESS(·fixedThunks, fixed<>)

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
