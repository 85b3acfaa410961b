/* IEEE 754 arithmetic in integers, rounded to the nearest even value. It is written for
   size: floats and doubles share all code. Each PART is an object of its own. */
#include "../helper.h"

/* A finite number is digits * 2^(exponent - TOP). Unless it is 0, bit TOP is the highest
   that is set. Bit 0 records whether anything below was lost. */
struct number {
	uint64_t digits;
	int exponent;
	char negative, kind;
};
enum { FINITE, INFINITE, NOT_A_NUMBER };
enum { TOP = 62 };

/* A format is named by the bits of its fraction. */
enum { SINGLE = 23, DOUBLE = 52 };

void __tenon_unpack(struct number *, uint64_t bits, int format);
uint64_t __tenon_pack(struct number *, int format);

static inline uint64_t shift_down(uint64_t v, int n) { return n > 63 ? v != 0 : v >> n | (v << 1 << (63 - n) != 0); }
static inline int is_zero(const struct number *x) { return x->kind == FINITE && !x->digits; }

static inline uint64_t of_float(float v) { return (union { float v; uint32_t bits; }){v}.bits; }
static inline uint64_t of_double(double v) { return (union { double v; uint64_t bits; }){v}.bits; }
static inline float to_float(uint32_t bits) { return (union { uint32_t bits; float v; }){bits}.v; }
static inline double to_double(uint64_t bits) { return (union { uint64_t bits; double v; }){bits}.v; }

#define API HELPER INTEGER_CALL
#define SHARED static __attribute__((noinline))
#define BOTH(define) define(float, SINGLE, sf, f) define(double, DOUBLE, df, d)
#define OPERATION(type, name, function, format) \
	API type name(type x, type y) { return to_##type(function(of_##type(x), of_##type(y), format)); }
#define OPERANDS                                \
	struct number x, y;                     \
	__tenon_unpack(&x, left, format);       \
	__tenon_unpack(&y, right, format)

#if defined PART_pack
static int bias(int format) { return format == SINGLE ? 127 : 1023; }
static int sign_bit(int format) { return format == SINGLE ? 31 : 63; }

static void normalise(struct number *x)
{
	if (x->digits >> (TOP + 1))
		x->digits = x->digits >> 1 | (x->digits & 1), x->exponent++;
	while (x->digits && !(x->digits >> (TOP - 7)))
		x->digits <<= 8, x->exponent -= 8;
	while (x->digits && !(x->digits >> TOP))
		x->digits <<= 1, x->exponent--;
}

void __tenon_unpack(struct number *x, uint64_t bits, int format)
{
	int highest = 2 * bias(format) + 1, field = bits >> format & highest;
	x->negative = bits >> sign_bit(format);
	x->digits = bits << (64 - format) >> (64 - TOP);
	x->kind = field != highest ? FINITE : x->digits ? NOT_A_NUMBER : INFINITE;
	x->exponent = (field ? field : 1) - bias(format);
	if (field)
		x->digits |= 1ull << TOP;
	normalise(x);
}

uint64_t __tenon_pack(struct number *x, int format)
{
	int highest = 2 * bias(format) + 1;
	uint64_t sign = (uint64_t)x->negative << sign_bit(format), infinity = (uint64_t)highest << format;
	if (x->kind == NOT_A_NUMBER)
		return infinity | infinity >> 1;
	if (is_zero(x))
		return sign;
	normalise(x);
	int field = x->exponent + bias(format), below = field < 1 ? 1 - field : 0;
	if (x->kind == INFINITE || field >= highest)
		return sign | infinity;
	/* Two more bits decide the rounding. The leading 1, and any carry, add to the field. */
	uint64_t digits = shift_down(x->digits, TOP - format - 2 + below);
	digits = (digits + 1 + (digits >> 2 & 1)) >> 2;
	return sign | (((uint64_t)(field + below - 1) << format) + digits);
}

#elif defined PART_add
SHARED uint64_t sum(uint64_t left, uint64_t right, int format)
{
	OPERANDS;
	struct number *large = &x, *small = &y;
	if (x.exponent < y.exponent || (x.exponent == y.exponent && x.digits < y.digits) || !x.digits)
		large = &y, small = &x;
	if (!y.digits)
		large = &x, small = &y;
	int opposed = x.negative != y.negative;
	if (small->kind != FINITE && (opposed || small->kind == NOT_A_NUMBER))
		large->kind = NOT_A_NUMBER;
	uint64_t aligned = small->digits ? shift_down(small->digits, large->exponent - small->exponent) : 0;
	large->digits += opposed ? -aligned : aligned;
	if (opposed && !large->digits)
		large->negative = 0;
	return __tenon_pack(large, format);
}

static uint64_t difference(uint64_t left, uint64_t right, int format)
{
	return sum(left, right ^ (format == SINGLE ? 1u << 31 : 1ull << 63), format);
}

#define DEFINE(type, format, mode, letter)                                        \
	OPERATION(type, NAME(__add##mode##3, __aeabi_##letter##add), sum, format) \
	OPERATION(type, NAME(__sub##mode##3, __aeabi_##letter##sub), difference, format)
BOTH(DEFINE)

#elif defined PART_product
SHARED uint64_t product(uint64_t left, uint64_t right, int format)
{
	OPERANDS;
	if (x.kind != FINITE || y.kind != FINITE)
		x.kind = (x.kind | y.kind) & NOT_A_NUMBER || !x.digits || !y.digits ? NOT_A_NUMBER : INFINITE;
	uint64_t x0 = (uint32_t)x.digits, x1 = x.digits >> 32, y0 = (uint32_t)y.digits, y1 = y.digits >> 32;
	uint64_t low = x0 * y0, middle = x0 * y1 + x1 * y0 + (low >> 32);
	x.digits = (x1 * y1 + (middle >> 32)) | ((uint32_t)(middle | low) != 0);
	x.exponent += y.exponent + 64 - TOP;
	x.negative ^= y.negative;
	return __tenon_pack(&x, format);
}

#define DEFINE(type, format, mode, letter) OPERATION(type, NAME(__mul##mode##3, __aeabi_##letter##mul), product, format)
BOTH(DEFINE)

#elif defined PART_quotient
SHARED uint64_t quotient(uint64_t left, uint64_t right, int format)
{
	OPERANDS;
	uint64_t rest = x.digits, digits = 0;
	int steps = format + 4;
	if ((x.kind | y.kind) & NOT_A_NUMBER || (x.kind & y.kind) == INFINITE || (!x.digits && !y.digits))
		x.kind = NOT_A_NUMBER;
	else if (!y.digits)
		x.kind = INFINITE;
	else if (y.kind == INFINITE)
		rest = 0;
	for (int i = 0; i < steps; i++, rest <<= 1) {
		digits <<= 1;
		if (rest >= y.digits)
			rest -= y.digits, digits |= 1;
	}
	x.digits = digits << 1 | (rest != 0);
	x.exponent += TOP - steps - y.exponent;
	x.negative ^= y.negative;
	return __tenon_pack(&x, format);
}

#define DEFINE(type, format, mode, letter) OPERATION(type, NAME(__div##mode##3, __aeabi_##letter##div), quotient, format)
BOTH(DEFINE)

#elif defined PART_compare
enum { UNORDERED = 2 };

/* The bits have their sign at the top. */
SHARED int order(uint64_t left, uint64_t right, int format)
{
	uint64_t infinity = format == SINGLE ? 0xffull << 56 : 0x7ffull << 53;
	if (left << 1 > infinity || right << 1 > infinity)
		return UNORDERED;
	int64_t x = left >> 63 ? -(left << 1 >> 1) : left, y = right >> 63 ? -(right << 1 >> 1) : right;
	return (x > y) - (x < y);
}

#define COMPARE(type, format, name, result)                                                   \
	API long name(type x, type y)                                                         \
	{                                                                                     \
		int unused = 64 - 8 * sizeof x;                                               \
		int c = order(of_##type(x) << unused, of_##type(y) << unused, format);        \
		return result;                                                                \
	}
#ifdef __arm__
#define DEFINE(type, format, mode, letter)                               \
	COMPARE(type, format, __aeabi_##letter##cmpeq, c == 0)           \
	COMPARE(type, format, __aeabi_##letter##cmplt, c < 0)            \
	COMPARE(type, format, __aeabi_##letter##cmple, c <= 0)           \
	COMPARE(type, format, __aeabi_##letter##cmpge, c == 0 || c == 1) \
	COMPARE(type, format, __aeabi_##letter##cmpgt, c == 1)           \
	COMPARE(type, format, __aeabi_##letter##cmpun, c == UNORDERED)
#else
#define DEFINE(type, format, mode, letter)                            \
	COMPARE(type, format, __le##mode##2, c)                       \
	COMPARE(type, format, __ge##mode##2, c == UNORDERED ? -1 : c) \
	COMPARE(type, format, __unord##mode##2, c == UNORDERED)       \
	ALIAS(__eq##mode##2, __le##mode##2)                           \
	ALIAS(__ne##mode##2, __le##mode##2)                           \
	ALIAS(__lt##mode##2, __le##mode##2)                           \
	ALIAS(__gt##mode##2, __ge##mode##2)
#endif
BOTH(DEFINE)

#elif defined PART_convert
SHARED uint64_t from_integer(uint64_t v, int negative, int format)
{
	struct number x = {negative ? -v : v, TOP, negative, FINITE};
	return __tenon_pack(&x, format);
}

/* A value that does not fit, which C leaves undefined, gives the nearest that does. */
SHARED uint64_t to_integer(uint64_t bits, int format, int width, int is_signed)
{
	struct number x;
	__tenon_unpack(&x, bits, format);
	if (x.kind == NOT_A_NUMBER || !x.digits || x.exponent < 0 || (x.negative && !is_signed))
		return 0;
	uint64_t most = UINT64_MAX >> (64 - width + is_signed);
	if (x.exponent >= width - is_signed)
		return x.negative ? ~most : most;
	uint64_t v = x.digits << 1 >> (TOP + 1 - x.exponent);
	return x.negative ? -v : v;
}

SHARED uint64_t reformat(uint64_t bits, int from, int to)
{
	struct number x;
	__tenon_unpack(&x, bits, from);
	return __tenon_pack(&x, to);
}

#define CONVERT(type, format, integer, from, to)                                                 \
	API type from(integer v) { return to_##type(from_integer(v, v < (integer)1 && v, format)); } \
	API integer to(type v) { return to_integer(of_##type(v), format, 8 * sizeof(integer), (integer)-1 < 1); }
#define DEFINE(type, format, mode, letter)                                                                             \
	CONVERT(type, format, int32_t, NAME(__floatsi##mode, __aeabi_i2##letter), NAME(__fix##mode##si, __aeabi_##letter##2iz)) \
	CONVERT(type, format, int64_t, NAME(__floatdi##mode, __aeabi_l2##letter), NAME(__fix##mode##di, __aeabi_##letter##2lz)) \
	CONVERT(type, format, uint32_t, NAME(__floatunsi##mode, __aeabi_ui2##letter),                                  \
		NAME(__fixuns##mode##si, __aeabi_##letter##2uiz))                                                      \
	CONVERT(type, format, uint64_t, NAME(__floatundi##mode, __aeabi_ul2##letter),                                  \
		NAME(__fixuns##mode##di, __aeabi_##letter##2ulz))
BOTH(DEFINE)

API double NAME(__extendsfdf2, __aeabi_f2d)(float v) { return to_double(reformat(of_float(v), SINGLE, DOUBLE)); }
API float NAME(__truncdfsf2, __aeabi_d2f)(double v) { return to_float(reformat(of_double(v), DOUBLE, SINGLE)); }
#endif
