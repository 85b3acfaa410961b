/* Each case is a plugin, and with HOST the host that calls and checks it. */
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

typedef void *resolver(uint64_t hash, void *cookie);

/* The function's result is the line that failed. */
#define CHECK(condition) do if (!(condition)) return __LINE__; while (0)

#ifdef HOST
#ifdef __x86_64__
__attribute__((sysv_abi))
#endif
int run(void *image);

int _fltused;

void *memcpy(void *to, const void *from, size_t n)
{
	while (n--)
		((volatile char *)to)[n] = ((const char *)from)[n];
	return to;
}

void *memset(void *to, int byte, size_t n)
{
	while (n--)
		((volatile char *)to)[n] = byte;
	return to;
}

static uint64_t fnv1a(const char *name)
{
	uint64_t hash = 14695981039346656037u;
	while (*name)
		hash = (hash ^ *name++) * 1099511628211u;
	return hash;
}

#define OFFER(name) if (hash == fnv1a(#name)) return (void *)&name
#endif
