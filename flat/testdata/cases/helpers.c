/* What the compiler calls by itself is in the image, which so has no imports. */
#include "host.h"

#ifndef HOST
#include <string.h>

typedef unsigned __int128 u128;
static volatile size_t sizes[] = {0, 1, 7, 8, 9, 255, 256, 1001};
static struct block { char bytes[3000]; } original;

static __attribute__((noinline)) int memory(void)
{
	struct block copies[4] = {0}; /* more than a page of stack */
	char *from = original.bytes, *to = copies[3].bytes;
	for (int i = 0; i < 3000; i++)
		from[i] = i % 101 + 1;
	for (int i = 0; i < 8; i++) {
		size_t n = sizes[i];
		CHECK(memset(to, 0, 1500 + n) == to && memcpy(to + 1, from, n) == to + 1 && !to[0] && !to[n + 1]);
		CHECK(memmove(to + 4, to + 1, n) == to + 4 && !memcmp(to + 4, from, n));
		CHECK(memmove(to + 1, to + 4, n) == to + 1);
		for (size_t k = 0; k < n; k++)
			CHECK(to[k + 1] == from[k]);
		to[n] = -1;
		CHECK(!n || (memcmp(to + 1, from, n) > 0 && memcmp(from, to + 1, n) < 0));
	}
	copies[sizes[1]] = original;
	CHECK(copies[1].bytes[2999] == from[2999] && !copies[2].bytes[sizes[0]]);
	return 0;
}

static int arithmetic(void)
{
#if !(__NEVERC_DYNCODE_KERNEL__ && _WIN64 && __x86_64__)
	volatile u128 seed = 1;
	for (int i = 0; i < 4000; i++) {
		u128 n = (seed = seed * ((u128)0x2360ed051fc65da4 << 64 | 0x4385df649fccf645) + 1) >> (1 + i % 127);
		volatile u128 d = (seed * seed >> (1 + i / 31 % 127)) + 1, q = n / d, r = n % d;
		CHECK(r < d && q <= n && q * d + r == n);
		CHECK(-(__int128)n / (__int128)d == -(__int128)q && -(__int128)n % -(__int128)d == -(__int128)r);
	}
#endif
#if !__NEVERC_DYNCODE_KERNEL__
	/* Just over half way between two doubles, by a bit that 64 bits do not hold. */
	volatile u128 odd = ((u128)1 << 120) + ((u128)1 << 67) + 1;
	volatile double big = 0x1.0000000000001p120;
	volatile int power = -3;
	CHECK((double)odd == big && (double)(odd - 1) == 0x1p120 && (float)-(__int128)odd == -0x1p120f);
	CHECK((u128)big == odd - 1 + ((u128)1 << 67) && (__int128)(float)-big == -((__int128)1 << 120));
#ifndef _WIN64
	CHECK(__builtin_powi(big / big * 2, power) == 0.125);
#endif
#endif
	return 0;
}

int dyncode_entry(void)
{
	static _Atomic int shared = 5;
	CHECK(shared++ == 5 && shared == 6);
	return memory() ?: arithmetic();
}
#else
int run(void *image) { return ((int (*)(void))image)(); }
#endif
