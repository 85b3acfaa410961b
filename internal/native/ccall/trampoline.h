// ADDRESS gives Go the address of a symbol.
#define ADDRESS(variable, symbol) GLOBL variable(SB), NOPTR|RODATA, $8; DATA variable(SB)/8, $symbol(SB)

// WITH_ERRNO is the body of a trampoline that calls another, and returns errno unless that one refuses.
#ifdef GOARCH_amd64
#define WITH_ERRNO(trampoline) \
	PUSHQ   BX                     \
	MOVQ    DI, BX                 \
	MOVQ    ·errnoLocation(SB), AX \
	CALL    AX                     \
	MOVQ    BX, DI                 \
	MOVQ    AX, BX                 \
	MOVL    $0, (BX)               \
	CALL    trampoline(SB)         \
	TESTL   AX, AX                 \
	CMOVLEQ (BX), AX               \
	POPQ    BX                     \
	RET
#else
#define WITH_ERRNO(trampoline) \
	SUB   $32, RSP                \
	STP   (R29, R30), 0(RSP)      \
	MOVD  R0, 16(RSP)             \
	MOVD  $·errnoLocation(SB), R9 \
	MOVD  (R9), R9                \
	BL    (R9)                    \
	MOVW  ZR, (R0)                \
	MOVD  R0, 24(RSP)             \
	MOVD  16(RSP), R0             \
	BL    trampoline(SB)          \
	CBNZW R0, 3(PC)               \
	MOVD  24(RSP), R0             \
	MOVW  (R0), R0                \
	LDP   0(RSP), (R29, R30)      \
	ADD   $32, RSP                \
	RET
#endif
