/* The argument registers as the start code stores them. The stack arguments
   follow at STACK, after a saved frame pointer and a return address.
   convention.go has the same numbers. */
#if defined __x86_64__ || defined __aarch64__
#define INTEGERS 0 /* eight words */
#define EXTRA 64   /* rax, which counts variadic vector arguments, or x8 */
#define VECTORS 80 /* eight of 16 bytes */
#define REGISTERS 208
#define STACK 224
#else
/* The other boards store eight floats of FLOAT_SIZE bytes, which may be 0, then two
   saved registers, and the integers just below the stack arguments. boards.go agrees. */
#define VECTORS 0
#ifdef __arm__
#define INTEGERS (8 * FLOAT_SIZE + 8)
#define STACK (INTEGERS + 16)
#else
#define INTEGERS (8 * FLOAT_SIZE + 16)
#define STACK (INTEGERS + __riscv_xlen)
#endif
#endif

/* What __tenon_prepare asks the start code to do. */
#define FAIL 0    /* return the result that is now in the incoming frame */
#define FORWARD 1 /* jump to the entry with the incoming frame */
#define CALL 2    /* call the entry with the outgoing frame */
