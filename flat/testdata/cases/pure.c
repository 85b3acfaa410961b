/* No imports, so the signature stays, stack parameters and all. */
#include "host.h"

#ifndef HOST
static const short primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
static int calls;

int64_t dyncode_entry(int a, int b, int c, int d, int e, int f, int g, int h, char i, short j, long k)
{
	return primes[a] + b + c + d + e + f + g + h + 100 * i + 1000 * j + 10000 * k + 100000 * sizeof k + 1000000 * ++calls;
}
#else
int run(void *image)
{
	int64_t (*entry)(int, int, int, int, int, int, int, int, char, short, long) = image;
	CHECK(entry(7, 1, 2, 3, 4, 5, 6, 7, 8, 9, 3) == 1039847 + 100000 * sizeof(long));
	CHECK(entry(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0) == 2000002 + 100000 * sizeof(long));
	return 0;
}
#endif
