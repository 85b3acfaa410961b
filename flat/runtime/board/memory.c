/* A board may fault on a word that is not aligned. */
#include "../helper.h"

typedef uintptr_t __attribute__((may_alias)) word;

static int aligned(uintptr_t bits) { return bits % sizeof(word) == 0; }

HELPER void *memmove(void *to, const void *from, size_t n)
{
	char *t = to;
	const char *f = from;
	if ((uintptr_t)t - (uintptr_t)f < n) {
		while (n--)
			t[n] = f[n];
		return to;
	}
	if (aligned((uintptr_t)t | (uintptr_t)f))
		for (; n >= sizeof(word); t += sizeof(word), f += sizeof(word), n -= sizeof(word))
			*(word *)t = *(const word *)f;
	while (n--)
		*t++ = *f++;
	return to;
}

HELPER void *memset(void *to, int byte, size_t n)
{
	char *t = to;
	if (aligned((uintptr_t)t))
		for (; n >= sizeof(word); t += sizeof(word), n -= sizeof(word))
			*(word *)t = (unsigned char)byte * (UINTPTR_MAX / 255);
	while (n--)
		*t++ = byte;
	return to;
}

HELPER int memcmp(const void *left, const void *right, size_t n)
{
	for (const unsigned char *l = left, *r = right; n; l++, r++, n--)
		if (*l != *r)
			return *l - *r;
	return 0;
}

ALIAS(memcpy, memmove)
ALIAS(bcmp, memcmp)

HELPER void __stack_chk_fail(void) { __builtin_trap(); }

#ifdef __arm__
HELPER void __aeabi_memset(void *to, size_t n, int byte) { memset(to, byte, n); }
HELPER void __aeabi_memclr(void *to, size_t n) { memset(to, 0, n); }

#define ALIGNED(name, function) ALIAS(__aeabi_##name##4, function) ALIAS(__aeabi_##name##8, function)
ALIAS(__aeabi_memcpy, memmove)
ALIAS(__aeabi_memmove, memmove)
ALIGNED(memcpy, memmove)
ALIGNED(memmove, memmove)
ALIGNED(memset, __aeabi_memset)
ALIGNED(memclr, __aeabi_memclr)
#endif
