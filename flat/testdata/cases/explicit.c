/* The source asks the resolver by itself. With MIXED it also leaves a name undefined. */
#include "host.h"

#ifndef HOST
#if __NEVERC_DYNCODE_KERNEL__
#include <neverc/dyncode/kernel.h>
#define TWICE neverc_kern_hash("__twice")
NEVERC_KERNEL_ENTRY
#else
typedef resolver *neverc_kern_resolve_t;
#define TWICE 0x890276bfa8a4a7b3
#endif
int dyncode_entry(neverc_kern_resolve_t resolve, void *cookie, int a, int b, int c, int d, int e, int f, int g)
{
	int (*twice)(int) = (int (*)(int))resolve(TWICE, cookie);
#ifdef MIXED
	int negate(int);
	g = negate(-g);
#endif
	return twice ? twice(a + b + c + d + e + f) + 100 * g : -1;
}
#else
static int twice(int n) { return 2 * n; }
static int negate(int n) { return -n; }

static void *resolve(uint64_t hash, void *cookie)
{
	OFFER(negate);
	if (cookie == resolve)
		OFFER(twice);
	return 0;
}

int run(void *image)
{
	int (*entry)(resolver *, void *, int, int, int, int, int, int, int) = image;
#ifdef MIXED
	CHECK(entry(0, 0, 1, 2, 3, 4, 5, 6, 7) == -2);
#endif
	CHECK(entry(resolve, 0, 1, 2, 3, 4, 5, 6, 7) == -1);
	CHECK(entry(resolve, resolve, 1, 2, 3, 4, 5, 6, 7) == 742);
	return 0;
}
#endif
