#include "textflag.h"
#include "go_asm.h"

#define ADDRESS(variable, function) GLOBL variable(SB), NOPTR|RODATA, $4; DATA variable(SB)/4, $function(SB)
ADDRESS(·callTrampoline, call<>)
ADDRESS(·errnoTrampoline, errno<>)
ADDRESS(·callbackEntry, callback<>)
ADDRESS(·bindThread, bindThread<>)
ADDRESS(·unbindThread, unbindThread<>)
ADDRESS(·runtimeBindThread, _cgo_bindm)
ADDRESS(·runtimeKeyCreated, _cgo_pthread_key_created)

// COPY_WORDS copies CX words, and uses AX.
#define COPY_WORDS(from, to) \
	JMP  3(PC)              \
	MOVL (from)(CX*4), AX   \
	MOVL AX, (to)(CX*4)     \
	DECL CX                 \
	JGE  -3(PC)

// PUSH_WORDS copies a slice to the stack.
#define PUSH_WORDS(slice) \
	MOVL slice(DX), SI    \
	MOVL slice+4(DX), CX  \
	LEAL 0(CX*4), AX      \
	SUBL AX, SP           \
	ANDL $-16, SP         \
	COPY_WORDS(SI, SP)

// int call(request *r)
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	MOVL  4(SP), AX
	MOVL  request_closed(AX), AX
	TESTL AX, AX
	JZ    open
	CMPL  (AX), $0
	JEQ   open
	MOVL  $const_refused, AX
	RET

open:
	PUSHL BP
	MOVL  SP, BP
	PUSHL BX
	PUSHL SI
	PUSHL DI
	CALL  _cgo_topofstack(SB)
	MOVL  8(BP), SI
	MOVL  SI, BX
	SUBL  AX, BX // the request's distance from the top of the goroutine's stack

	ANDL  $-16, SP
	MOVL  request_frame(SI), DX
	MOVL  Frame_Memory(DX), DX
	TESTL DX, DX
	JZ    ready
	PUSH_WORDS(Memory_Copies)
	MOVL  SP, DI
	PUSH_WORDS(Memory_Stack)
	CMPL  Memory_Relative+4(DX), $0
	JEQ   ready
	ADDL  DI, 0(SP) // nothing but a result passes by address

ready:
	MOVL 8(BP), AX
	MOVL request_fn(AX), AX
	CALL AX
	MOVL AX, SI
	CALL _cgo_topofstack(SB) // keeps DX
	MOVL request_frame(AX)(BX*1), BX
	MOVL SI, Registers_Ints+0(BX)
	MOVL DX, Registers_Ints+4(BX)
	CMPL Registers_Returns(BX), $const_ReturnsFloat32
	JB   copyBack
	JA   double
	FMOVFP F0, Registers_Floats(BX)
	JMP  copyBack

double:
	FMOVDP F0, Registers_Floats(BX)

copyBack:
	EMMS // drops a float that nobody asked for from the x87 stack
	MOVL  Frame_Memory(BX), DX
	TESTL DX, DX
	JZ    done
	MOVL  Memory_Copies(DX), SI
	MOVL  Memory_Copies+4(DX), CX
	COPY_WORDS(DI, SI)

done:
	XORL AX, AX
	LEAL -12(BP), SP
	POPL DI
	POPL SI
	POPL BX
	POPL BP
	RET

// int errno(request *r)
TEXT errno<>(SB), NOSPLIT|NOFRAME, $0
	ADJSP $12
	MOVL  ·errnoLocation(SB), AX
	CALL  AX
	MOVL  $0, (AX)
	MOVL  AX, 4(SP)
	MOVL  16(SP), AX
	MOVL  AX, 0(SP)
	CALL  call<>(SB)
	TESTL AX, AX
	JNZ   done
	MOVL  4(SP), AX
	MOVL  (AX), AX

done:
	ADJSP $-12
	RET

#define FRAME 16

// A thunk jumps here with its slot's address in CX.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	PUSHL BP
	MOVL  SP, BP
	SUBL  $(FRAME+Callback__size), SP
	ANDL  $-16, SP
	LEAL  FRAME(SP), DX
	MOVL  CX, Callback_slot(DX)
	LEAL  8(BP), AX
	MOVL  AX, Callback_Stack(DX)

	// crosscall2(fn, frame, unused, context) saves the C registers and enters Go.
	MOVL ·dispatchFunc(SB), AX
	MOVL (AX), AX
	MOVL AX, 0(SP)
	MOVL DX, 4(SP)
	MOVL $0, 12(SP)
	CALL crosscall2(SB)

	LEAL FRAME(SP), CX
	MOVL Registers_Ints+0(CX), AX
	MOVL Registers_Ints+4(CX), DX
	CMPL Registers_Returns(CX), $const_ReturnsFloat32
	JB   done
	JA   double
	FMOVF Registers_Floats(CX), F0
	JMP  done

double:
	FMOVD Registers_Floats(CX), F0

done:
	CMPL Registers_Returns(CX), $const_ReturnsInMemory
	MOVL BP, SP
	POPL BP
	JEQ  2(PC)
	RET
	BYTE $0xc2; WORD $4 // ret $4, which drops the result's address

// void bindThread(void *g)
TEXT bindThread<>(SB), NOSPLIT|NOFRAME, $0
	ADJSP $12
	MOVL  ·threadKey(SB), AX
	MOVL  AX, 0(SP)
	MOVL  16(SP), AX
	MOVL  AX, 4(SP)
	MOVL  ·setSpecific(SB), AX
	CALL  AX
	ADJSP $-12
	RET

// void unbindThread(void *g)
TEXT unbindThread<>(SB), NOSPLIT|NOFRAME, $0
	ADJSP $28
	MOVL  $0, 0(SP)
	MOVL  32(SP), AX
	MOVL  AX, 4(SP)
	MOVL  $0, 12(SP)
	CALL  crosscall2(SB)
	ADJSP $-28
	RET

ADDRESS(·fixedThunks, fixed<>)

#include "fixed_x86.h"

TEXT fromFixed<>(SB), NOSPLIT|NOFRAME, $0
	MOVL 0(SP), CX
	ADDL $4, SP
	DECL CX // into the thunk that called
	JMP  callback<>(SB)
