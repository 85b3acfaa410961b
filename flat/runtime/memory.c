#include "helper.h"

typedef uint64_t __attribute__((aligned(1), may_alias)) word;

#ifdef __x86_64__
/* From this size on, the string instructions repay their start-up. */
enum { LONG = 256 };
#endif

static void *copy_up(void *to, const void *from, size_t n)
{
	char *t = to;
	const char *f = from;
	for (; n >= 8; t += 8, f += 8, n -= 8)
		*(word *)t = *(const word *)f;
	while (n--)
		*t++ = *f++;
	return to;
}

HELPER void *memcpy(void *to, const void *from, size_t n)
{
#ifdef __x86_64__
	if (n >= LONG) {
		void *t = to;
		__asm__ volatile("rep movsb" : "+D"(t), "+S"(from), "+c"(n) : : "memory");
		return to;
	}
#endif
	return copy_up(to, from, n);
}

HELPER void *memmove(void *to, const void *from, size_t n)
{
	if ((uintptr_t)to - (uintptr_t)from >= n)
		return copy_up(to, from, n);
	char *t = to;
	const char *f = from;
	for (; n >= 8; n -= 8)
		*(word *)(t + n - 8) = *(const word *)(f + n - 8);
	while (n--)
		t[n] = f[n];
	return to;
}

static void *fill(void *to, unsigned char byte, size_t n)
{
	char *t = to;
#ifdef __x86_64__
	if (n >= LONG) {
		__asm__ volatile("rep stosb" : "+D"(t), "+c"(n) : "a"(byte) : "memory");
		return to;
	}
#endif
	for (; n >= 8; t += 8, n -= 8)
		*(word *)t = byte * (UINT64_MAX / 255);
	while (n--)
		*t++ = byte;
	return to;
}

HELPER void *memset(void *to, int byte, size_t n) { return fill(to, byte, n); }
HELPER void bzero(void *to, size_t n) { fill(to, 0, n); }
HELPER void __bzero(void *to, size_t n) { fill(to, 0, n); }

HELPER int memcmp(const void *left, const void *right, size_t n)
{
	const unsigned char *l = left, *r = right;
	for (; n >= 8 && *(const word *)l == *(const word *)r; n -= 8)
		l += 8, r += 8;
	for (; n; l++, r++, n--)
		if (*l != *r)
			return *l - *r;
	return 0;
}

HELPER int bcmp(const void *left, const void *right, size_t n) { return memcmp(left, right, n); }

HELPER void __stack_chk_fail(void) { __builtin_trap(); }
