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
#define CONTEXT_PC 440

// LOAD leaves alone the assembler's scratch register, which C expects kept.
#define LOAD(variable, r) MOVD $variable(SB), r; MOVD (r), r

TEXT noTraceback<>(SB), NOSPLIT|NOFRAME, $0
	RET

// void *awaitSample(void *)
TEXT awaitSample<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ZR, R0 // SIG_BLOCK
	MOVD $blocked<>(SB), R1
	MOVD ZR, R2
	MOVD $8, R3
	MOVD $135, R8 // rt_sigprocmask
	SVC

wait:
	MOVD  $·sampled(SB), R9
	MOVD  R9, R0
	MOVD  $FUTEX_WAIT, R1
	MOVD  ZR, R3
	MOVD  $98, R8 // futex
	SVC
	LDARW (R9), R9
	CBZ   R9, wait
	LOAD(·armFunc, R0)
	MOVD  (R0), R0
	B     crosscall2(SB)

// void onSignal(int signal, siginfo_t *info, ucontext_t *context)
TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	SUB  $48, RSP
	STP  (R29, R30), 0(RSP)
	STP  (R27, g), 16(RSP)
	MOVD ZR, 32(RSP) // the g to put back
	MOVD ZR, INFO_CALLER(R1)

	MOVD  $·armed(SB), R9
	LDARW (R9), R9
	CBNZ  R9, ours
	MOVD  $·sampled(SB), R0
	MOVWU (R0), R9
	CBNZ  R9, handle
	MOVD  R1, R10
	MOVD  R2, R11
	MOVD  $1, R2
	STLRW R2, (R0)
	MOVD  $FUTEX_WAKE, R1
	MOVD  $98, R8 // futex
	SVC
	MOVD  R10, R1
	MOVD  R11, R2
	B     handle

ours:
	BL   runtime·load_g(SB)
	CBZ  g, handle
	MOVD goroutine_Context(g), R9
	CBZ  R9, handle
	MOVD goroutine_Thread(g), R10
	MOVD (R10), R10
	CMP  R10, g // in any g but the thread's own, Context is the runtime's
	BNE  handle
	MOVW INFO_CODE(R1), R10
	CMP  $SI_TIMER, R10
	BNE  handle

	// The runtime knows nothing of a short call. It takes the sample as one from a thread of C's.
	MOVD goroutine_PC(R9), R9
	MOVD R9, INFO_CALLER(R1)
	MOVW ZR, INFO_CODE(R1)
	MOVD g, 32(RSP)
	MOVD ZR, g
	BL   runtime·save_g(SB)

handle:
	MOVD $SIGPROF, R0
	LOAD(·goHandler, R9)
	BL   (R9)
	MOVD 32(RSP), g
	CBZ  g, done
	BL   runtime·save_g(SB)

done:
	LDP 16(RSP), (R27, g)
	LDP 0(RSP), (R29, R30)
	ADD $48, RSP
	RET

// void callers(int signal, siginfo_t *info, ucontext_t *context, void *, uintptr_t *stack, void (*handler)())
TEXT callers<>(SB), NOSPLIT|NOFRAME, $0
	CMPW $SIGPROF, R0
	BNE  done
	MOVD CONTEXT_PC(R2), R9
	LOAD(·textStart, R10)
	CMP  R10, R9
	BLO  foreign
	LOAD(·textEnd, R10)
	CMP  R10, R9
	BLO  caller

foreign:
	MOVD.P R9, 8(R4)

caller:
	MOVD INFO_CALLER(R1), R9
	STP  (R9, ZR), (R4)

done:
	B (R5)

#define SYMBOL 24

// A traceback that is being printed must not enter Go. Its symbol is on this stack, where a
// profile's is on a goroutine's, which may move.
//
// void symbolizer(symbol *s)
TEXT symbolizer<>(SB), NOSPLIT|NOFRAME, $0
	MOVD  RSP, R9
	SUB   R9, R0, R9
	LSR   $16, R9
	CBZ   R9, done
	MOVD  symbol_pc(R0), R9
	CBZ   R9, done

	SUB  $(SYMBOL+symbol__size), RSP
	STP  (R29, R30), 0(RSP)
	MOVD R9, (SYMBOL+symbol_pc)(RSP)
	MOVD R0, R9
	BL   _cgo_topofstack(SB)
	SUB  R0, R9
	MOVD R9, 16(RSP)
	LOAD(·symbolizeFunc, R0)
	MOVD (R0), R0
	ADD  $SYMBOL, RSP, R1
	MOVD ZR, R3
	BL   crosscall2(SB)
	BL   _cgo_topofstack(SB)
	MOVD 16(RSP), R9
	ADD  R9, R0
	LDP  (SYMBOL+symbol_file)(RSP), (R1, R2)
	STP  (R1, R2), symbol_file(R0)
	LDP  (SYMBOL+symbol_name)(RSP), (R1, R2)
	STP  (R1, R2), symbol_name(R0)
	LDP  0(RSP), (R29, R30)
	ADD  $(SYMBOL+symbol__size), RSP

done:
	RET
