/* Conversions between 128-bit integers and floating point, and integer powers. */
#include "helper.h"

/* The integer is cut to 64 bits, of which the lowest records whether anything
   was lost. The hardware then rounds it just as it would round the whole. */
#define FLOAT_HELPERS(type, mode)                                                \
	HELPER type __floatunti##mode(u128 v)                                    \
	{                                                                        \
		if (!(v >> 64))                                                  \
			return (uint64_t)v;                                      \
		int cut = 64 - __builtin_clzll(v >> 64);                         \
		uint64_t top = (uint64_t)(v >> cut) | (v << (128 - cut) != 0);   \
		return (type)top * (type)(1ull << (cut - 1)) * 2;                \
	}                                                                        \
	HELPER type __floatti##mode(i128 v)                                      \
	{                                                                        \
		return v < 0 ? -__floatunti##mode(-(u128)v) : __floatunti##mode(v); \
	}                                                                        \
	HELPER u128 __fixuns##mode##ti(type v)                                   \
	{                                                                        \
		uint64_t high = v * (type)0x1p-64;                               \
		return (u128)high << 64 | (uint64_t)(v - high * (type)0x1p64);   \
	}                                                                        \
	HELPER i128 __fix##mode##ti(type v)                                      \
	{                                                                        \
		return v < 0 ? -__fixuns##mode##ti(-v) : __fixuns##mode##ti(v);  \
	}                                                                        \
	HELPER type __powi##mode##2(type base, int exponent)                     \
	{                                                                        \
		type power = 1;                                                  \
		for (int left = exponent; left; left /= 2, base *= base)         \
			if (left & 1)                                            \
				power *= base;                                   \
		return exponent < 0 ? 1 / power : power;                         \
	}

FLOAT_HELPERS(float, sf)
FLOAT_HELPERS(double, df)
