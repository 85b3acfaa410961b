/* Every way of passing arguments. With -DLIBRARY it is the library, and otherwise a
 * program that calls each function twice and prints what comes back. */

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct pair { long n; double x; };
struct large { long n[9]; };
struct quad { float x[4]; };
typedef double v2 __attribute__((vector_size(16)));
typedef double v4 __attribute__((vector_size(32)));
typedef double v8 __attribute__((vector_size(64)));

#define EIGHT(t) t a, t b, t c, t d, t e, t f, t g, t h
#define WEIGH (a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g + 17 * h)
#ifdef LIBRARY
#define BODY(...) { __VA_ARGS__; }
#else
#define BODY(...) ;
#endif

long integers(EIGHT(long), long i, long j, char k) BODY(return WEIGH + 19 * i + 23 * j + 29 * k)
double reals(EIGHT(double), double i, long double j) BODY(return WEIGH + 19 * i + 23 * j)
v2 vectors(EIGHT(v2)) BODY(return WEIGH)
struct large structs(struct pair p, struct large l, struct quad q) BODY(l.n[0] += p.n * p.x; l.n[8] += q.x[0] * q.x[3]; return l)
int seen_errno(void) BODY(return errno)
double variadic(int count, ...) BODY(
	va_list list;
	double sum = 0;
	va_start(list, count);
	while (count--) {
		sum = 2 * sum + va_arg(list, double);
		sum += va_arg(list, int);
	}
	return sum)

#ifdef __x86_64__
/* It returns al, the number of vector registers in use. */
int vector_count(int, ...);
#ifdef LIBRARY
__asm__(".text; .globl vector_count; vector_count: endbr64; movzbl %al, %eax; ret");
#endif
#else
__attribute__((aarch64_vector_pcs)) v2 keeps_more(v2 a) BODY(return a + a)
#endif
#ifdef __AVX__
v4 avx(EIGHT(v4)) BODY(return WEIGH)
#endif
#ifdef __AVX512F__
v8 avx512(EIGHT(v8)) BODY(return WEIGH)
#endif
#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
long sve(svbool_t p, svint64_t a, svint64_t b) BODY(return svaddv(p, svmul_x(p, a, b)))
#endif

#ifndef LIBRARY
#define SPREAD(v) v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7
#define PRINT(v) for (unsigned i = 0; i < sizeof v / sizeof v[0]; i++) printf(" %g", (double)v[i])

int main(void)
{
	for (int round = 0; round < 2; round++) {
		errno = 77;
		printf("errno %d", seen_errno());
		printf("\nintegers %ld", integers(SPREAD(1L << 40), 9, 10, 11));
		printf("\nreals %g", reals(SPREAD(0.5), 9.25, 10.75L));
		printf("\nvariadic %g", variadic(10, .5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 7.5, 8, 8.5, 9, 9.5, 10));
		struct large l = structs((struct pair){3, 5}, (struct large){{1, 2, 3, 4, 5, 6, 7, 8, 9}}, (struct quad){{2, 0, 0, 7}});
		printf("\nstructs");
		PRINT(l.n);
		v2 two = {1, 20};
		two = vectors(SPREAD(two));
		printf("\nvectors");
		PRINT(two);
#ifdef __x86_64__
		printf("\nal %d", vector_count(0, 1., 2., 3.));
#else
		register v2 kept __asm__("v23") = {3, 4};
		__asm__ volatile("" : "+w"(kept));
		two = keeps_more(two);
		__asm__ volatile("" : "+w"(kept));
		two += kept;
		printf("\nvector pcs");
		PRINT(two);
#endif
#ifdef __AVX__
		v4 four = {1, 20, 300, 4000};
		four = avx(SPREAD(four));
		printf("\navx");
		PRINT(four);
#endif
#ifdef __AVX512F__
		v8 eight = {1, 2, 3, 4, 5, 6, 7, 8};
		eight = avx512(SPREAD(eight));
		printf("\navx512");
		PRINT(eight);
#endif
#ifdef __ARM_FEATURE_SVE
		printf("\nsve %ld", sve(svwhilelt_b64(1ul, svcntd()), svindex_s64(1, 1), svindex_s64(5, 3)));
#endif
		puts("");
	}
}
#endif
