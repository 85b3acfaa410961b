/* Plain C that knows nothing of resolvers. */
#include "host.h"

#ifndef HOST
int64_t weigh(const char *kinds, ...);
int64_t weigh_list(const char *kinds, va_list);
int _negate(int);
#ifndef _WIN64
#define __declspec(x)
#endif
__declspec(dllimport) int is_negate(int (*)(int));
extern int counters[4];
extern char _end[]; /* the linker's, so no import */
__attribute__((weak)) int absent(void), present(void);
__attribute__((weak)) extern int absent_data;

static int square(int n) { return n * n; }
int (*operations[])(int) = {square, _negate};
const char *const volatile words[] = {"zero", "one", "two"};
int *third = &counters[2];
int seven = 7, zeros[5000];
static volatile int constructed;

__attribute__((constructor)) static void construct(void) { constructed += ++counters[0]; }

static __attribute__((noinline)) int64_t relay(const char *kinds, ...)
{
	va_list list;
	va_start(list, kinds);
	int64_t weight = weigh_list(kinds, list);
	va_end(list);
	return weight;
}

int dyncode_entry(int call, int b, char c, short d, int64_t e, int f, char g, char h, short i, int64_t j)
{
	counters[1]++;
	CHECK(b == 2 && c == 3 && d == -4 && e == 5ll << 40 && f == 6 && g == 7 && h == 8 && i == 9 && j == -10);
	CHECK(constructed == 1 && seven++ == 6 + call && zeros[4999]++ == call - 1);
	CHECK(weigh("iiiiiiiiiq", 1, 1, 1, 1, 1, 1, 1, 1, 2, 1ll << 32) == 54 + (10ll << 32));
	CHECK(relay("iiiiiiiiiq", 1, 1, 1, 1, 1, 1, 1, 1, 2, 1ll << 32) == 54 + (10ll << 32));
#if !__NEVERC_DYNCODE_KERNEL__
	CHECK(weigh("didddddddd", 1., 1, 1., 1., 1., 1., 1., 1., 1., 3.) == 75);
	CHECK(relay("didddddddd", 1., 1, 1., 1., 1., 1., 1., 1., 1., 3.) == 75);
#endif
	CHECK(operations[0](5) == 25 && operations[1](5) == -5 && _negate(3) == -3);
	CHECK(is_negate(_negate) && operations[1] == _negate);
	CHECK(words[call][1] == (call == 1 ? 'n' : 'w'));
	CHECK((uintptr_t)_end - (uintptr_t)zeros - sizeof zeros < 100);
	CHECK(third == counters + 2 && *third == 42);
	CHECK(!absent && !&absent_data && present && present() == 11);
	return 0;
}
#else
static int64_t weigh_list(const char *kinds, va_list list)
{
	int64_t sum = 0;
	for (int i = 0; kinds[i]; i++)
		sum += (i + 1) * (kinds[i] == 'i' ? va_arg(list, int) : kinds[i] == 'q' ? va_arg(list, int64_t) : (int64_t)va_arg(list, double));
	return sum;
}

static int64_t weigh(const char *kinds, ...)
{
	va_list list;
	va_start(list, kinds);
	int64_t weight = weigh_list(kinds, list);
	va_end(list);
	return weight;
}

static int negate(int n) { return -n; }
static int is_negate(int (*f)(int)) { return f == negate; }
static int present(void) { return 11; }
static int counters[4] = {0, 0, 42}, asked;

static void *resolve(uint64_t hash, void *cookie)
{
	asked++;
	OFFER(weigh);
	OFFER(negate);
	OFFER(is_negate);
	OFFER(present);
	OFFER(counters);
	if (cookie == &asked)
		OFFER(weigh_list);
	return 0;
}

int run(void *image)
{
	int (*entry)(resolver *, void *, int, int, char, short, int64_t, int, char, char, short, int64_t) = image;
#define CALL(cookie, call) entry(resolve, cookie, call, 2, 3, -4, 5ll << 40, 6, 7, 8, 9, -10)
	CHECK(CALL(0, 1) == -2 && !counters[0] && !counters[1]);
	asked = 0;
	for (int call = 1; call <= 2; call++) {
		int line = CALL(&asked, call);
		if (line)
			return line;
		CHECK(asked == 8 && counters[0] == 1 && counters[1] == call);
	}
	return 0;
}
#endif
