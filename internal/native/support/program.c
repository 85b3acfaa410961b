/* The start code of an executable that tenon has linked: what crt1.o is to any other. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "machine.h"
#include "watch.h"

#define EXPORTED __attribute__((visibility("default"), weak))

typedef int function(int, char **, char **);

/* See start.go in package program. */
struct program {
	function *main;
	function **init; /* ends with 0 */
	const char *name;
	intptr_t file; /* the descriptor that it was started from */
	struct module *modules;
	const char **paths; /* of each module after the first, which is the program */
	const char *remove;
} tenon_program = {.file = -1}; /* not all zeros, so that the file has room for it */

struct watch tenon_watch;

/* Without this, i386's C library takes the program for one from before glibc 2.1. */
EXPORTED const int _IO_stdin_used = 0x20001;
/* Garbage collectors scan from here. This object's data comes first. */
EXPORTED int __data_start = 1;
extern int data_start EXPORTED __attribute__((alias("__data_start")));

extern char *__cxa_demangle(const char *, char *, size_t *, int *) EXPORTED;
int __libc_start_main(function *, int, char **, function *, void (*)(void), void (*)(void), void *);

static int same(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

static int place_module(struct dl_phdr_info *library, size_t size UNUSED, void *unused UNUSED)
{
	const char **path = tenon_program.paths;
	for (struct module *m = tenon_program.modules + 1; *path; m++, path++) {
		if (same(*path, library->dlpi_name)) {
			m->bias = library->dlpi_addr;
			m->start += m->bias;
			m->symbols = (const void *)((const char *)m->symbols + m->bias);
			m->names += m->bias;
			m->next = tenon_watch.list.next;
			tenon_watch.list.next = m;
		}
	}
	return 0;
}

/* This comes before any constructor. It calls nothing that a program is likely to replace. */
void tenon_prepare_program(void)
{
	static char stack[64 << 10]; /* on which to report that the real one has overflowed */
	/* If the program has started itself again, the descriptor may be one of its own. */
	if (system_call(SYS_fcntl, tenon_program.file, F_GET_SEALS) == (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW))
		system_call(SYS_close, tenon_program.file, 0);
	if (tenon_program.remove)
		system_call(SYS_unlinkat, -1, (long)tenon_program.remove);
	system_call(SYS_prctl, PR_SET_NAME, (long)tenon_program.name);
	system_call(SYS_sigaltstack, (long)&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
	tenon_watch.list.next = tenon_program.modules;
	tenon_watch.fatal = 1;
	tenon_watch.demangle = __cxa_demangle;
	if (*tenon_program.paths)
		dl_iterate_phdr(place_module, 0);
	tenon_watch_crashes();
}

static int construct(int argc, char **argv, char **envp)
{
	for (function **f = tenon_program.init; *f; f++)
		(*f)(argc, argv, envp);
	return 0;
}

__attribute__((used)) static void tenon_enter(long *stack, void (*finish_libraries)(void))
{
	__libc_start_main(tenon_program.main, *stack, (char **)(stack + 1), construct, 0, finish_libraries, stack);
}

__asm__(".pushsection .text\n.globl tenon_program_entry\n.hidden tenon_program_entry\n"
	".type tenon_program_entry, %function\ntenon_program_entry:\n.cfi_startproc\n.cfi_undefined " RETURN_COLUMN "\n"
#if defined __x86_64__
	"xor %ebp, %ebp; mov %rsp, %rdi; mov %rdx, %rsi; and $-16, %rsp; call tenon_enter; hlt\n"
#elif defined __i386__
	"xor %ebp, %ebp; mov %esp, %eax; and $-16, %esp; sub $8, %esp; push %edx; push %eax; call tenon_enter; hlt\n"
#else
	"mov x29, 0; mov x30, 0; mov x1, x0; mov x0, sp; bl tenon_enter; brk 0\n"
#endif
	".cfi_endproc\n.size tenon_program_entry, . - tenon_program_entry\n.popsection");
