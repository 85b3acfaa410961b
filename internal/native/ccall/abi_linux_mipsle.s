#include "textflag.h"
#include "go_asm.h"

GLOBL ·startEntry(SB), NOPTR|RODATA, $4
DATA ·startEntry(SB)/4, $start<>(SB)
GLOBL ·resumeEntry(SB), NOPTR|RODATA, $4
DATA ·resumeEntry(SB)/4, $resume<>(SB)
GLOBL ·callbackEntry(SB), NOPTR|RODATA, $4
DATA ·callbackEntry(SB)/4, $callback<>(SB)

GLOBL allSignals<>(SB), NOPTR|RODATA, $16
DATA allSignals<>+0(SB)/8, $-1
DATA allSignals<>+8(SB)/8, $-1

// FIND_HEADER puts the header of the stack that sp points into in R16.
#define FIND_HEADER(sp) \
	MOVW $-const_stackSize, R16 \
	AND  sp, R16                \
	ADDU $const_stackHeader, R16

// SET_SIGNALS sets the mask from R5, and stores the old one at R6.
#define SET_SIGNALS \
	MOVW $3, R4    /* SIG_SETMASK */    \
	MOVW $16, R7                        \
	MOVW $4195, R2 /* rt_sigprocmask */ \
	SYSCALL

// Go's signal handler trusts the g register, which C code uses for its own ends.
// So signals are blocked for as long as that may be.
//
// func switchStack(sp, entry uintptr) uintptr
TEXT ·switchStack(SB), NOSPLIT|NOFRAME, $0-12
	MOVW sp+0(FP), R17
	MOVW entry+4(FP), R18
	FIND_HEADER(R17)
	MOVW R29, foreignStack_goSP(R16)
	MOVW g, foreignStack_goG(R16)
	MOVW R31, foreignStack_goPC(R16)
	MOVW $allSignals<>(SB), R5
	ADDU $foreignStack_signals, R16, R6
	SET_SIGNALS
	MOVW R17, R29
	JMP  (R18)

// back returns from switchStack with R17. The header is in R16.
TEXT back<>(SB), NOSPLIT|NOFRAME, $0
	MOVW foreignStack_goSP(R16), R29
	MOVW foreignStack_goG(R16), g
	MOVW foreignStack_goPC(R16), R31
	MOVW R17, 12(R29)
	ADDU $foreignStack_signals, R16, R5
	MOVW R0, R6
	SET_SIGNALS
	RET

// start calls the header's function, whose arguments are on the stack.
TEXT start<>(SB), NOSPLIT|NOFRAME, $0
	MOVW 0(R29), R4
	MOVW 4(R29), R5
	MOVW 8(R29), R6
	MOVW 12(R29), R7
	MOVD Registers_Floats+0(R16), F12
	MOVD Registers_Floats+8(R16), F14
	MOVW foreignStack_fn(R16), R25
	JAL  (R25)
	MOVW R2, Registers_Ints+0(R16)
	MOVW R3, Registers_Ints+4(R16)
	MOVD F0, Registers_Floats(R16)
	MOVW R0, R17
	JMP  back<>(SB)

// Above a callback's frame are the registers that C expects kept.
#define KEPT ((Callback__size+7)&~7)
#define SIZE (KEPT+96)
#define EACH_KEPT(word, double) \
	word(R16, 0); word(R17, 4); word(R18, 8); word(R19, 12); word(R20, 16); word(R21, 20) \
	word(R22, 24); word(R23, 28); word(R28, 32); word(g, 36); word(R31, 40)               \
	double(F20, 48); double(F22, 56); double(F24, 64); double(F26, 72); double(F28, 80); double(F30, 88)
#define SAVE(r, at) MOVW r, (KEPT+at)(R29)
#define SAVE_DOUBLE(r, at) MOVD r, (KEPT+at)(R29)
#define LOAD(r, at) MOVW (KEPT+at)(R29), r
#define LOAD_DOUBLE(r, at) MOVD (KEPT+at)(R29), r

// A thunk jumps here with its slot's address in R24.
TEXT callback<>(SB), NOSPLIT|NOFRAME, $0
	MOVW R4, 0(R29)
	MOVW R5, 4(R29)
	MOVW R6, 8(R29)
	MOVW R7, 12(R29)
	MOVW R29, R8
	ADDU $-SIZE, R29
	EACH_KEPT(SAVE, SAVE_DOUBLE)
	MOVW R24, Callback_slot(R29)
	MOVW R8, Callback_Stack(R29)
	MOVD F12, Registers_Floats+0(R29)
	MOVD F14, Registers_Floats+8(R29)
	MOVW R29, R17
	FIND_HEADER(R17)
	JMP  back<>(SB)

// resume returns from the callback whose frame is on top of the stack.
TEXT resume<>(SB), NOSPLIT|NOFRAME, $0
	MOVW Registers_Ints+0(R29), R2
	MOVW Registers_Ints+4(R29), R3
	MOVD Registers_Floats(R29), F0
	EACH_KEPT(LOAD, LOAD_DOUBLE)
	MOVW Callback_Stack(R29), R29
	RET
