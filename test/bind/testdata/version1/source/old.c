#include <stdarg.h>
#include <stdio.h>

#include "old.h"

int started;
__attribute__((constructor)) static void start(void) { started = fileno(stderr); }

large grow(large l, _Bool by, float more) { return (large){l.a + by, l.b + more, l.c, l.text + 1}; }
bits short_flip(bits b) { return (bits){-b.low, !b.set}; }
double short_scale(int n, double x) { return n * x; }
int apply(int (*f)(int), int n) { return f(n); }

const char *format(const char *pattern, ...)
{
	static __thread char text[32];
	va_list args;
	va_start(args, pattern);
	vsnprintf(text, sizeof text, pattern, args);
	return text;
}
