/* Prints the nanoseconds that 1,000 calls from a plugin to plt_call.c's library take.
 * With -DPLUGIN it is the plugin, which -DIMAGE takes as a flat image. */

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DECLARE(n) long step##n(long);
EACH(DECLARE)

long dyncode_entry(long sum, int rounds);

#ifdef PLUGIN
#define CALL(n) sum = step##n(sum);
__attribute__((aligned(64))) long dyncode_entry(long sum, int rounds)
{
	while (rounds--) {
		EACH(CALL)
	}
	return sum;
}
#else
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef IMAGE
#include "loop.h"

#define OFFER(n) if (hash == LOOP_HASH_step##n) return step##n;
static void *resolve(uint64_t hash, void *cookie)
{
	EACH(OFFER)
	return NULL;
}

/* In the program's own data, to be as far from the library as the PLT is. */
static _Alignas(LOOP_ALIGN) char image[LOOP_SIZE];
#define dyncode_entry(...) ((long (*)(void *, void *, long, int))image)(resolve, NULL, __VA_ARGS__)
#endif

enum { THOUSANDS = 10000 };

int main(void)
{
#ifdef IMAGE
	mprotect(memcpy(image, loop, LOOP_SIZE), LOOP_EXECUTABLE_SIZE, PROT_READ | PROT_EXEC);
#endif
	struct timespec start, end;
	long sum = dyncode_entry(0, 1000);
	clock_gettime(CLOCK_MONOTONIC, &start);
	sum = dyncode_entry(sum, THOUSANDS * 1000 / 8);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / THOUSANDS);
	return sum <= 0;
}
#endif
