/* Prints the nanoseconds that 1,000 calls into a shared library take. With -DLIBRARY
 * it is that library. It calls eight functions, so that no one address decides. */

#include <stdio.h>
#include <time.h>

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

#ifdef LIBRARY
#define DEFINE(n) long step##n(long x) { return x + n; }
EACH(DEFINE)
#else
#define DECLARE(n) long step##n(long);
#define CALL(n) sum = step##n(sum);
EACH(DECLARE)

enum { THOUSANDS = 10000 };

static __attribute__((noinline, aligned(64))) long call(long sum, int rounds)
{
	while (rounds--) {
		EACH(CALL)
	}
	return sum;
}

int main(void)
{
	struct timespec start, end;
	long sum = call(0, 1000);
	clock_gettime(CLOCK_MONOTONIC, &start);
	sum = call(sum, THOUSANDS * 1000 / 8);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / THOUSANDS);
	return sum == 0;
}
#endif
