/* One operation on the bits of two operands. It is compiled into a plugin, and for this machine. */
#include <stdint.h>

typedef union { uint64_t u; int64_t s; uint32_t u32; int32_t s32; double d; float f; } value;

/* Every NaN counts as the same. */
static uint64_t of_double(double d) { return (value){.d = d}.u << 1 > 0x7ffull << 53 ? 1 : (value){.d = d}.u; }
static uint64_t of_float(float f) { return (value){.f = f}.u32 << 1 > 0xffu << 24 ? 1 : (value){.f = f}.u32; }

#define FLOATS(first, x, y, bits)                                                                   \
	case first + 0: return bits(x + y);                                                         \
	case first + 1: return bits(x - y);                                                         \
	case first + 2: return bits(x * y);                                                         \
	case first + 3: return bits(x / y);                                                         \
	case first + 4: return (x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x >= y) + 16 * (x > y); \
	case first + 5: return __builtin_isunordered(x, y);                                         \
	case first + 6: return x > -0x1p31f && x < 0x1p31f ? (int32_t)x : 0;                        \
	case first + 7: return x > -1 && x < 0x1p32f ? (uint32_t)x : 0;                             \
	case first + 8: return x >= -0x1p63f && x < 0x1p63f ? (int64_t)x : 0;                       \
	case first + 9: return x > -1 && x < 0x1p64f ? (uint64_t)x : 0;                             \
	case first + 10: return bits(a.s32);                                                        \
	case first + 11: return bits(a.u32);                                                        \
	case first + 12: return bits(a.s);                                                          \
	case first + 13: return bits(a.u);

uint64_t dyncode_entry(int operation, uint64_t left, uint64_t right)
{
	value a = {left}, b = {right};
	int divides = b.u32 != 0 && b.s32 != -1;
	switch (operation) {
	FLOATS(0, a.d, b.d, of_double)
	FLOATS(14, a.f, b.f, of_float)
	case 28: return of_double(a.f);
	case 29: return of_float(a.d);
	case 30: return divides ? a.u / b.u : 0;
	case 31: return divides ? a.u % b.u : 0;
	case 32: return divides ? a.s / b.s : 0;
	case 33: return divides ? a.s % b.s : 0;
	case 34: return divides ? a.u32 / b.u32 : 0;
	case 35: return divides ? a.u32 % b.u32 : 0;
	case 36: return divides ? a.s32 / b.s32 : 0;
	case 37: return divides ? a.s32 % b.s32 : 0;
	case 38: return a.u * b.u;
	case 39: return a.u << (b.u32 & 63);
	case 40: return a.u >> (b.u32 & 63);
	case 41: return a.s >> (b.u32 & 63);
	case 42: return a.u ? __builtin_clzll(a.u) + 100 * __builtin_ctzll(a.u) : 0;
	case 43: return __builtin_popcountll(a.u);
#if defined __SIZEOF_INT128__ && !defined NARROW
	case 44: return divides ? ((unsigned __int128)a.u << (b.u32 & 63)) / b.u : 0;
	case 45: return divides ? (__int128)a.s * a.s32 % b.s : 0;
#endif
	}
	uint64_t words[5] = {left, right, ~left, ~right, left + right};
	char *bytes = (char *)words;
	if (operation == 46)
		__builtin_memmove(bytes + (a.u32 & 12), bytes + (b.u32 & 13), b.u32 >> 8 & 15);
	else
		__builtin_memset(bytes + (a.u32 & 13), a.u32 >> 8, b.u32 & 15);
	return words[0] + 3 * words[1] + 5 * words[2] + 7 * words[3];
}
