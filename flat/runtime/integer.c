#include "helper.h"

static int leading_zeros(u128 v) { return v >> 64 ? __builtin_clzll(v >> 64) : 64 + __builtin_clzll(v); }

/* Returns the quotient, and leaves the remainder in *n. */
static u128 divide(u128 *n, u128 d)
{
	if (!d)
		__builtin_trap();
	if (*n < d)
		return 0;
	if (!(*n >> 64)) {
		uint64_t quotient = (uint64_t)*n / (uint64_t)d;
		*n = (uint64_t)*n % (uint64_t)d;
		return quotient;
	}
	u128 quotient = 0;
	int shift = leading_zeros(d) - leading_zeros(*n);
	for (d <<= shift; shift >= 0; shift--, d >>= 1) {
		quotient <<= 1;
		if (*n >= d)
			*n -= d, quotient |= 1;
	}
	return quotient;
}

static u128 negate_if(int negate, u128 v) { return negate ? -v : v; }
static u128 magnitude(i128 v) { return negate_if(v < 0, v); }

HELPER u128 __udivmodti4(u128 n, u128 d, u128 *remainder)
{
	u128 quotient = divide(&n, d);
	if (remainder)
		*remainder = n;
	return quotient;
}

HELPER i128 __divmodti4(i128 n, i128 d, i128 *remainder)
{
	u128 rest = magnitude(n), quotient = divide(&rest, magnitude(d));
	*remainder = negate_if(n < 0, rest);
	return negate_if((n < 0) != (d < 0), quotient);
}

HELPER u128 __udivti3(u128 n, u128 d) { return divide(&n, d); }
HELPER u128 __umodti3(u128 n, u128 d) { return divide(&n, d), n; }
HELPER i128 __divti3(i128 n, i128 d) { return __divmodti4(n, d, &n); }
HELPER i128 __modti3(i128 n, i128 d) { return __divmodti4(n, d, &n), n; }

/* Only code that is optimised for size calls these; at -O2 they are inline. */
HELPER u128 __ashlti3(u128 v, int bits) { return v << bits; }
HELPER u128 __lshrti3(u128 v, int bits) { return v >> bits; }
HELPER i128 __ashrti3(i128 v, int bits) { return v >> bits; }

HELPER int __popcountdi2(uint64_t v) { return __builtin_popcountll(v); }
