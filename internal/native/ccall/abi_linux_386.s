#include "textflag.h"
#include "go_asm.h"

GLOBL ·callTrampoline(SB), NOPTR|RODATA, $4
DATA ·callTrampoline(SB)/4, $call<>(SB)
GLOBL ·callbackEntry(SB), NOPTR|RODATA, $4
DATA ·callbackEntry(SB)/4, $callback<>(SB)

// void call(frame *f)
TEXT call<>(SB), NOSPLIT|NOFRAME, $0
	PUSHL BP
	MOVL  SP, BP
	PUSHL BX
	PUSHL SI
	CALL  _cgo_topofstack(SB)
	MOVL  8(BP), SI
	MOVL  SI, BX
	SUBL  AX, BX // the frame's distance from the top of the goroutine's stack

	MOVL  frame_words(SI), DX
	MOVL  frame_count(SI), CX
	LEAL  0(CX*4), AX
	SUBL  AX, SP
	ANDL  $-16, SP
	TESTL CX, CX
	JZ    ready

copy:
	MOVL -4(DX)(CX*4), AX
	MOVL AX, -4(SP)(CX*4)
	DECL CX
	JNZ  copy

ready:
	MOVL frame_fn(SI), AX
	CALL AX
	MOVL AX, SI
	CALL _cgo_topofstack(SB) // keeps DX
	ADDL AX, BX
	MOVL SI, frame_result+0(BX)
	MOVL DX, frame_result+4(BX)
	CMPL frame_floatSize(BX), $4
	JB   done
	JA   double
	FMOVFP F0, frame_floatResult(BX)
	JMP  done

double:
	FMOVDP F0, frame_floatResult(BX)

done:
	EMMS // drops a float that nobody asked for from the x87 stack
	LEAL -8(BP), SP
	POPL SI
	POPL BX
	POPL BP
	RET

#define FRAME 16

// A thunk jumps here with its slot's address in CX.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	PUSHL BP
	MOVL  SP, BP
	SUBL  $(FRAME+callbackFrame__size), SP
	ANDL  $-16, SP
	LEAL  FRAME(SP), DX
	MOVL  CX, callbackFrame_slot(DX)
	LEAL  8(BP), AX
	MOVL  AX, callbackFrame_stack(DX)
	MOVL  $0, callbackFrame_floatSize(DX)

	// crosscall2(fn, frame, unused, context) saves the C registers and enters Go.
	MOVL ·dispatchFunc(SB), AX
	MOVL (AX), AX
	MOVL AX, 0(SP)
	MOVL DX, 4(SP)
	MOVL $0, 12(SP)
	CALL crosscall2(SB)

	LEAL FRAME(SP), CX
	MOVL callbackFrame_result+0(CX), AX
	MOVL callbackFrame_result+4(CX), DX
	CMPL callbackFrame_floatSize(CX), $4
	JB   done
	JA   double
	FMOVF callbackFrame_result(CX), F0
	JMP  done

double:
	FMOVD callbackFrame_result(CX), F0

done:
	MOVL BP, SP
	POPL BP
	RET

GLOBL ·fixedThunks(SB), NOPTR|RODATA, $4
DATA ·fixedThunks(SB)/4, $fixed<>(SB)

#include "fixed_x86.h"

TEXT fromFixed<>(SB), NOSPLIT|NOFRAME, $0
	MOVL 0(SP), CX
	ADDL $4, SP
	DECL CX // into the thunk that called
	JMP  callback<>(SB)
