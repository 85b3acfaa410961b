/* The 64-bit arithmetic that compilers call out for. The system's libgcc is of no
 * use here, because it needs a GOT behind $gp. */
#include <stdint.h>

#define HELPER __attribute__((weak))

static uint64_t divide(uint64_t n, uint64_t d, uint64_t *remainder)
{
	if ((n | d) >> 32 == 0 || d == 0) { /* the instruction traps on zero */
		*remainder = (uint32_t)n % (uint32_t)d;
		return (uint32_t)n / (uint32_t)d;
	}
	uint64_t quotient = 0, bit = 1;
	for (; d < n && d >> 63 == 0; d <<= 1)
		bit <<= 1;
	for (; bit; d >>= 1, bit >>= 1) {
		if (n >= d) {
			n -= d;
			quotient |= bit;
		}
	}
	*remainder = n;
	return quotient;
}

static uint64_t negated_if(int negative, uint64_t n) { return negative ? -n : n; }

HELPER uint64_t __udivdi3(uint64_t n, uint64_t d) { return divide(n, d, &n); }

HELPER uint64_t __umoddi3(uint64_t n, uint64_t d)
{
	divide(n, d, &n);
	return n;
}

HELPER int64_t __divdi3(int64_t n, int64_t d)
{
	return negated_if((n < 0) != (d < 0), __udivdi3(negated_if(n < 0, n), negated_if(d < 0, d)));
}

HELPER int64_t __moddi3(int64_t n, int64_t d)
{
	return negated_if(n < 0, __umoddi3(negated_if(n < 0, n), negated_if(d < 0, d)));
}

/* Code built with -Os calls these. This file is not, so it does not. */
HELPER uint64_t __ashldi3(uint64_t n, int bits) { return n << bits; }
HELPER uint64_t __lshrdi3(uint64_t n, int bits) { return n >> bits; }
HELPER int64_t __ashrdi3(int64_t n, int bits) { return n >> bits; }
