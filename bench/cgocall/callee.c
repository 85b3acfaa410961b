/* The functions of the call suite. Tenon loads them, and cgo links them. */

long add(long a, long b) { return a + b; }
double measure(const char *s, double x) { return *s * x; }
long many(char *a, long m, char *b, long n, char *c, long o, long p, long q) { return a[m] + b[n] + c[o] + p + q; }
long variadic(long n, ...) { return n; }

long repeat(long (*f)(long, long), long n)
{
	long sum = 0;
	while (n--)
		sum = f(sum, 1);
	return sum;
}
