/* The registers of a signal's context, and of unwind tables. */
#include <ucontext.h>

#if defined __x86_64__
#define PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define SP(context) ((context)->uc_mcontext.gregs[REG_RSP])
#define RETURN_COLUMN "rip"
#define DWARF_REGISTERS 17
#define DWARF_SP 7
#define DWARF_REGISTER(context, n) ((context)->uc_mcontext.gregs[(int)"\15\14\16\13\11\10\12\17\0\1\2\3\4\5\6\7\20"[n]])
#define RETURN_ADDRESS(context) (*(uintptr_t *)SP(context))
#elif defined __i386__
#define PC(context) ((context)->uc_mcontext.gregs[REG_EIP])
#define SP(context) ((context)->uc_mcontext.gregs[REG_ESP])
#define RETURN_COLUMN "eip"
#define DWARF_REGISTERS 9
#define DWARF_SP 4
#define DWARF_REGISTER(context, n) ((context)->uc_mcontext.gregs[(n) < 8 ? REG_EAX - (n) : REG_EIP])
#define RETURN_ADDRESS(context) (*(uintptr_t *)SP(context))
#elif defined __aarch64__
#define PC(context) ((context)->uc_mcontext.pc)
#define SP(context) ((context)->uc_mcontext.sp)
#define RETURN_COLUMN "x30"
#define DWARF_REGISTERS 32
#define DWARF_SP 31
#define DWARF_REGISTER(context, n) ((n) < 31 ? (context)->uc_mcontext.regs[n] : SP(context))
#define RETURN_ADDRESS(context) ((context)->uc_mcontext.regs[30])
#endif

#define UNUSED __attribute__((unused))

/* For code that shares a link with a program, which may define any of the C library's names. */
static inline long system_call3(long number, long a, long b, long c)
{
#if defined __x86_64__
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
#elif defined __i386__
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	__asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
#endif
}

static inline long system_call(long number, long a, long b) { return system_call3(number, a, b, 0); }
