/* Runs a board's program under qemu-user, with no more than a compiler may call by itself. */
#include <stddef.h>

#define WEAK __attribute__((weak))

#ifdef __arm__
enum { EXIT = 1, MPROTECT = 125 };
__attribute__((naked)) static void system_call(long a, long b, long c, long number)
{
	__asm__("push {r7}; mov ip, r3; mov r7, ip; svc 0; pop {r7}; bx lr");
}
#else
enum { EXIT = 93, MPROTECT = 226 };
__attribute__((naked)) static void system_call(long a, long b, long c, long number) { __asm__("mv a7, a3; ecall; ret"); }
#endif

WEAK void exit(int status)
{
	for (;;)
		system_call(status, 0, 0, EXIT);
}

WEAK void abort(void) { exit(134); }

WEAK void *memmove(void *to, const void *from, size_t n)
{
	volatile char *t = to;
	for (size_t i = 0; i < n; i++) {
		size_t at = to < from ? i : n - 1 - i;
		t[at] = ((const char *)from)[at];
	}
	return to;
}

WEAK void *memcpy(void *to, const void *from, size_t n) { return memmove(to, from, n); }

WEAK void *memset(void *to, int byte, size_t n)
{
	while (n)
		((volatile char *)to)[--n] = byte;
	return to;
}

WEAK int memcmp(const void *left, const void *right, size_t n)
{
	for (const unsigned char *l = left, *r = right; n; l++, r++, n--)
		if (*l != *r)
			return *l - *r;
	return 0;
}

int main(int, char **);

void _start(void)
{
	/* A board's stack is executable, which nested functions need. */
	enum { SIZE = 1 << 20 };
	char *argv[] = {"program", 0};
	system_call(((long)argv - SIZE) & -4096, SIZE + 4096, 7, MPROTECT);
	exit(main(1, argv));
}
