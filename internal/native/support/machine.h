/* The registers of a signal's context, and of unwind tables. */
#include <ucontext.h>

#if defined __x86_64__
#define PC(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define SP(context) ((context)->uc_mcontext.gregs[REG_RSP])
#define RETURN_COLUMN "rip"
#define RETURN_ADDRESS(context) (*(uintptr_t *)SP(context))
#elif defined __i386__
#define PC(context) ((context)->uc_mcontext.gregs[REG_EIP])
#define SP(context) ((context)->uc_mcontext.gregs[REG_ESP])
#define RETURN_COLUMN "eip"
#define RETURN_ADDRESS(context) (*(uintptr_t *)SP(context))
#elif defined __aarch64__
#define PC(context) ((context)->uc_mcontext.pc)
#define SP(context) ((context)->uc_mcontext.sp)
#define RETURN_COLUMN "x30"
#define RETURN_ADDRESS(context) ((context)->uc_mcontext.regs[30])
#endif

#define UNUSED __attribute__((unused))
