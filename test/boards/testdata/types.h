/* For each type, make_T(n) is a value and is_T(v, n) tests for it. */
int echo(int);

#define SCALAR(name, type, value)                                          \
	typedef type name;                                                 \
	static inline name make_##name(int n) { return (name)(value); }    \
	static inline int is_##name(name v, int n) { return v == make_##name(n); }

#define ARRAY(name, element, count)                                        \
	typedef struct { element at[count]; } name;                        \
	static inline name make_##name(int n)                              \
	{                                                                  \
		name v;                                                    \
		for (int i = 0; i < count; i++)                            \
			v.at[i] = make_##element(n + 20 * i);              \
		return v;                                                  \
	}                                                                  \
	static inline int is_##name(name v, int n)                         \
	{                                                                  \
		int all = 1;                                               \
		for (int i = 0; i < count; i++)                            \
			all &= is_##element(v.at[i], n + 20 * i);          \
		return all;                                                \
	}

SCALAR(i8, signed char, -3 - n)
SCALAR(u16, unsigned short, 0xf123 + n)
SCALAR(i32, int, -0x1234567 - n)
SCALAR(i64, long long, 0x123456789abcdef0 + n)
SCALAR(f32, float, n + 100)
SCALAR(f64, double, n - 0x12345678)
SCALAR(pointer, char *, 0x1000ul + n)
ARRAY(bytes3, i8, 3)
ARRAY(ints2, i32, 2)
ARRAY(ints3, i32, 3)
ARRAY(ints5, i32, 5)
ARRAY(floats2, f32, 2)
ARRAY(doubles3, f64, 3)

typedef struct { i8 small; i64 large; } mixed;
static inline mixed make_mixed(int n) { return (mixed){make_i8(n), make_i64(n)}; }
static inline int is_mixed(mixed v, int n) { return is_i8(v.small, n) && is_i64(v.large, n); }
