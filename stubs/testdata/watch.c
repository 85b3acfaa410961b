/* Stands between the resolver and libc, by way of --wrap. It counts the calls, checks
 * the stack's alignment, and ruins errno and every register that a callee may. */

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__real_dlopen(const char *, int), *__real_dlsym(void *, const char *);
static _Atomic int loads, lookups;

static __attribute__((noinline)) void *ruin(void *result)
{
	if ((uintptr_t)__builtin_frame_address(0) % 16)
		abort();
	errno = EBADF;
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroall");
	__asm__ volatile(".irp n, 0,1,2,3,4,5,6,7; pcmpeqd %%xmm\\n, %%xmm\\n; .endr;"
			 ".irp r, rcx,rdx,rsi,rdi,r8,r9,r10,r11; mov $-1, %%\\r; .endr"
			 ::: "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#else
	__asm__ volatile(".irp n, 0,1,2,3,4,5,6,7,16,23; movi v\\n\\().16b, 0x55; .endr;"
			 ".irp n, 1,2,3,4,5,6,7,8,16,17; mov x\\n, -1; .endr"
			 ::: "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x16", "x17");
#ifdef __ARM_FEATURE_SVE
	__asm__ volatile("pfalse p0.b");
#endif
#endif
	return result;
}

void *__wrap_dlopen(const char *file, int flags)
{
	loads++;
	return ruin(__real_dlopen(file, flags));
}

void *__wrap_dlsym(void *handle, const char *name)
{
	lookups++;
	usleep(1000); /* room for a race */
	return ruin(__real_dlsym(handle, name));
}

__attribute__((destructor)) static void report(void) { fprintf(stderr, "%d loads, %d lookups\n", loads, lookups); }
