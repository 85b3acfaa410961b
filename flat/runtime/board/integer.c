/* What small processors have no instruction for. Each PART is an object of its own, so
   that an image takes only those that it needs. */
#include "../helper.h"

/* Returns the quotient, and leaves the remainder in *n. Dividing by 0 gives 0, as on a Cortex-M3. */
#define DIVIDE(type)                                                 \
	static type divide(type *n, type d)                          \
	{                                                            \
		type rest = *n, quotient = 0, bit = d != 0;          \
		for (; bit && d <= rest >> 1; d <<= 1)               \
			bit <<= 1;                                   \
		for (; bit; bit >>= 1, d >>= 1)                      \
			if (rest >= d)                               \
				rest -= d, quotient |= bit;          \
		*n = rest;                                           \
		return quotient;                                     \
	}                                                            \
	static int is_negative(type v) { return v > (type)-1 >> 1; } \
	static type negate_if(int negate, type v) { return negate ? -v : v; } \
	static type divide_signed(type *n, type d)                   \
	{                                                            \
		int n_sign = is_negative(*n), d_sign = is_negative(d); \
		*n = negate_if(n_sign, *n);                          \
		type quotient = divide(n, negate_if(d_sign, d));     \
		*n = negate_if(n_sign, *n);                          \
		return negate_if(n_sign != d_sign, quotient);        \
	}

static inline uint64_t join(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

#if defined PART_divide32
DIVIDE(uint32_t)

HELPER uint64_t __aeabi_uidivmod(uint32_t n, uint32_t d)
{
	uint32_t quotient = divide(&n, d);
	return join(n, quotient);
}

HELPER uint64_t __aeabi_idivmod(uint32_t n, uint32_t d)
{
	uint32_t quotient = divide_signed(&n, d);
	return join(n, quotient);
}

ALIAS(__aeabi_uidiv, __aeabi_uidivmod)
ALIAS(__aeabi_idiv, __aeabi_idivmod)

#elif defined PART_divide64
DIVIDE(uint64_t)

#ifdef __arm__
typedef uint64_t pair __attribute__((vector_size(16))); /* which comes back in r0 to r3 */

HELPER INTEGER_CALL pair __aeabi_uldivmod(uint64_t n, uint64_t d)
{
	uint64_t quotient = divide(&n, d);
	return (pair){quotient, n};
}

HELPER INTEGER_CALL pair __aeabi_ldivmod(uint64_t n, uint64_t d)
{
	uint64_t quotient = divide_signed(&n, d);
	return (pair){quotient, n};
}
#else
HELPER uint64_t __udivdi3(uint64_t n, uint64_t d) { return divide(&n, d); }
HELPER uint64_t __umoddi3(uint64_t n, uint64_t d) { return divide(&n, d), n; }
HELPER uint64_t __divdi3(uint64_t n, uint64_t d) { return divide_signed(&n, d); }
HELPER uint64_t __moddi3(uint64_t n, uint64_t d) { return divide_signed(&n, d), n; }
#endif

#elif defined PART_shift
HELPER uint64_t NAME(__ashldi3, __aeabi_llsl)(uint64_t v, int n)
{
	uint32_t high = v >> 32, low = v;
	return n >= 32 ? join(low << (n - 32), 0) : join(high << n | low >> 1 >> (31 - n), low << n);
}

HELPER uint64_t NAME(__lshrdi3, __aeabi_llsr)(uint64_t v, int n)
{
	uint32_t high = v >> 32, low = v;
	return n >= 32 ? high >> (n - 32) : join(high >> n, low >> n | high << 1 << (31 - n));
}

HELPER uint64_t NAME(__ashrdi3, __aeabi_lasr)(uint64_t v, int n)
{
	uint64_t sign = (int64_t)v >> 63;
	return NAME(__lshrdi3, __aeabi_llsr)(v ^ sign, n) ^ sign;
}

#elif defined PART_multiply
HELPER uint64_t __aeabi_lmul(uint64_t x, uint64_t y)
{
	uint32_t x0 = x & 0xffff, x1 = (uint32_t)x >> 16, y0 = y & 0xffff, y1 = (uint32_t)y >> 16;
	uint32_t high = x1 * y1 + (uint32_t)(x >> 32) * (uint32_t)y + (uint32_t)(y >> 32) * (uint32_t)x;
	uint32_t one = x0 * y1, other = x1 * y0;
	return join(high, x0 * y0) + join(one >> 16, one << 16) + join(other >> 16, other << 16);
}

#elif defined PART_count
HELPER int __popcountsi2(uint32_t v)
{
	v -= v >> 1 & 0x55555555;
	v = (v & 0x33333333) + (v >> 2 & 0x33333333);
	return ((v + (v >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

HELPER int __clzsi2(uint32_t v)
{
	for (int n = 1; n < 32; n *= 2)
		v |= v >> n;
	return __popcountsi2(~v);
}

HELPER int __ctzsi2(uint32_t v) { return __popcountsi2(~v & (v - 1)); }
HELPER int __popcountdi2(uint64_t v) { return __popcountsi2(v) + __popcountsi2(v >> 32); }
HELPER int __clzdi2(uint64_t v) { return v >> 32 ? __clzsi2(v >> 32) : 32 + __clzsi2(v); }
HELPER int __ctzdi2(uint64_t v) { return (uint32_t)v ? __ctzsi2(v) : 32 + __ctzsi2(v >> 32); }
#endif
