/* The functions of the call suite. Tenon loads them, and cgo links them. */
#include "callee.h"

#include <errno.h>
#include <pthread.h>

long add(long a, long b) { return a + b; }
int narrow(int a, int b) { return a + b; }
int fail(int e) { return errno = e, -1; }
double measure(const char *s, double x) { return *s * x; }
long many(char *a, long m, char *b, long n, char *c, long o, long p, long q) { return a[m] + b[n] + c[o] + p + q; }
long variadic(long n, ...) { return n; }
struct vector scale(struct vector v, double by) { return (struct vector){v.x * by, v.y * by}; }
struct node child(struct node n, unsigned index) { return n.context[3] = index, n; }

long repeat(long (*f)(long, long), long n)
{
	long sum = 0;
	while (n--)
		sum = f(sum, 1);
	return sum;
}

struct job {
	long (*f)(long, long), n;
};

static void *work(void *job) { return (void *)repeat(((struct job *)job)->f, ((struct job *)job)->n); }

long repeat_on_thread(long (*f)(long, long), long n)
{
	pthread_t thread;
	void *sum;
	pthread_create(&thread, 0, work, &(struct job){f, n});
	pthread_join(thread, &sum);
	return (long)sum;
}
