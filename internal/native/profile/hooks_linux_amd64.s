//go:build !go1.28 && !tenon_reflect

#include "textflag.h"
#include "go_asm.h"

#define ADDRESS(variable, symbol) GLOBL variable(SB), NOPTR|RODATA, $8; DATA variable(SB)/8, $symbol(SB)
ADDRESS(·onSignal, onSignal<>)
ADDRESS(·symbolizer, symbolizer<>)
ADDRESS(·awaitSample, awaitSample<>)
ADDRESS(·callers, callers<>)
ADDRESS(·noTraceback, noTraceback<>)
ADDRESS(·runtimeCallers, _cgo_callers)
ADDRESS(·runtimeSymbolizer, _cgo_call_symbolizer_function)

// Every signal but the C library's own two.
GLOBL blocked<>(SB), NOPTR|RODATA, $8
DATA blocked<>(SB)/8, $~(3<<31)

#define FUTEX_WAIT 128
#define FUTEX_WAKE 129
#define SIGPROF 27
#define SI_TIMER -2
#define INFO_CODE 8
#define INFO_CALLER 120 // spare room, in which onSignal tells callers who made a short call
#define CONTEXT_PC 168

TEXT noTraceback<>(SB), NOSPLIT|NOFRAME, $0
	RET

// void *awaitSample(void *)
TEXT awaitSample<>(SB), NOSPLIT|NOFRAME, $0
	XORL DI, DI // SIG_BLOCK
	LEAQ blocked<>(SB), SI
	XORL DX, DX
	MOVL $8, R10
	MOVL $14, AX // rt_sigprocmask
	SYSCALL

wait:
	LEAQ ·sampled(SB), DI
	MOVL $FUTEX_WAIT, SI
	XORL R10, R10
	MOVL $202, AX // futex
	SYSCALL
	CMPL (DI), $0
	JEQ  wait
	MOVQ ·armFunc(SB), DI
	MOVQ (DI), DI
	XORL CX, CX
	JMP  crosscall2(SB)

// void onSignal(int signal, siginfo_t *info, ucontext_t *context)
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ $0, INFO_CALLER(SI)
	CMPL ·armed(SB), $0
	JNE  ours
	CMPL ·sampled(SB), $0
	JNE  ordinary
	MOVQ SI, R8
	MOVQ DX, R9
	LEAQ ·sampled(SB), DI
	MOVL $1, (DI)
	MOVL $FUTEX_WAKE, SI
	MOVL $1, DX
	MOVL $202, AX // futex
	SYSCALL
	MOVL $SIGPROF, DI
	MOVQ R8, SI
	MOVQ R9, DX
	JMP  ordinary

ours:
	MOVQ  TLS, CX
	MOVQ  0(CX)(TLS*1), R8
	TESTQ R8, R8
	JZ    ordinary
	MOVQ  goroutine_Context(R8), AX
	TESTQ AX, AX
	JZ    ordinary
	MOVQ  goroutine_Thread(R8), R9
	CMPQ  R8, (R9) // in any g but the thread's own, Context is the runtime's
	JNE   ordinary
	CMPL  INFO_CODE(SI), $SI_TIMER
	JNE   ordinary

	// The runtime knows nothing of a short call. It takes the sample as one from a thread of C's.
	MOVQ  goroutine_PC(AX), AX
	MOVQ  AX, INFO_CALLER(SI)
	MOVL  $0, INFO_CODE(SI)
	MOVQ  $0, 0(CX)(TLS*1)
	PUSHQ R8
	MOVQ  ·goHandler(SB), AX
	CALL  AX
	POPQ  R8
	MOVQ  TLS, CX
	MOVQ  R8, 0(CX)(TLS*1)
	RET

ordinary:
	MOVQ ·goHandler(SB), AX
	JMP  AX

// void callers(int signal, siginfo_t *info, ucontext_t *context, void *, uintptr_t *stack, void (*handler)())
TEXT callers<>(SB), NOSPLIT|NOFRAME, $0
	CMPL DI, $SIGPROF
	JNE  done
	MOVQ CONTEXT_PC(DX), AX
	CMPQ AX, ·textStart(SB)
	JB   foreign
	CMPQ AX, ·textEnd(SB)
	JB   caller

foreign:
	MOVQ AX, (R8)
	ADDQ $8, R8

caller:
	MOVQ INFO_CALLER(SI), AX
	MOVQ AX, 0(R8)
	MOVQ $0, 8(R8)

done:
	JMP R9

// A traceback that is being printed must not enter Go. Its symbol is on this stack, where a
// profile's is on a goroutine's, which may move.
//
// void symbolizer(symbol *s)
TEXT symbolizer<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ DI, AX
	SUBQ SP, AX
	CMPQ AX, $65536
	JB   done
	CMPQ symbol_pc(DI), $0
	JEQ  done

	ADJSP $(symbol__size+16)
	MOVQ  symbol_pc(DI), AX
	MOVQ  AX, symbol_pc(SP)
	CALL  _cgo_topofstack(SB)
	SUBQ  AX, DI
	MOVQ  DI, symbol__size(SP)
	MOVQ  ·symbolizeFunc(SB), DI
	MOVQ  (DI), DI
	MOVQ  SP, SI
	XORL  CX, CX
	CALL  crosscall2(SB)
	CALL  _cgo_topofstack(SB)
	ADDQ  symbol__size(SP), AX
	MOVOU symbol_file(SP), X0
	MOVOU X0, symbol_file(AX)
	MOVOU symbol_name(SP), X0
	MOVOU X0, symbol_name(AX)
	ADJSP $-(symbol__size+16)

done:
	RET
