/* The four functions that a compiler calls even in freestanding code. */
#include <stddef.h>

#define HELPER __attribute__((weak))

HELPER void *memcpy(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = ((const char *)from)[i];
	return to;
}

HELPER void *memmove(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		size_t at = to < from ? i : size - 1 - i;
		((char *)to)[at] = ((const char *)from)[at];
	}
	return to;
}

HELPER void *memset(void *to, int byte, size_t size)
{
	while (size--)
		((char *)to)[size] = byte;
	return to;
}

HELPER int memcmp(const void *a, const void *b, size_t size)
{
	for (const unsigned char *x = a, *y = b; size--; x++, y++)
		if (*x != *y)
			return *x - *y;
	return 0;
}
