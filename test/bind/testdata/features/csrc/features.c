/* Compiled for an executable, as Debian's static libraries are. */
#define _GNU_SOURCE
#include "features.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t letters(const char *text) { return strlen(text); }
const char *or_null(const char *text, int type, int nil) { return text ? text + type + nil : "NULL"; }
int describe_list(char *out, const char *format, va_list args) { return vsprintf(out, format, args); }
int describe(char *out, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	return describe_list(out, format, args);
}
long double precise(long double x) { return x; }
int unprototyped() { return 0; }
int renamed(void) { return 77; }
double many(signed char a, float b, short c, double d, bool e, long f, long g, long h, long i, long j, long k, float l,
	    double m, double n, double o, double p, double q, double r, float s, char t)
{
	double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t}, sum = 0;
	for (int x = 0; x < 20; x++)
		sum += all[x] * (x + 1);
	return sum;
}
float complex turn(float complex z, double complex w) { return z * w; }
int visit(visitor v, const char *name) { return v ? v(name, 1.5) : -1; }
static int weigh(const char *name, double weight) { return strlen(name) * weight; }
visitor own_visitor(void) { return weigh; }
int year_of(const struct tm *when) { return when->tm_year + 1900; }
door *open_door(window *w, token t) { return t; }
void fill(struct shape *s) { s->colour = RED, s->height = 2.5, s->visible = 1, s->depth = -7; }
int fill_later(int *place, void (*meanwhile)(void)) { return meanwhile(), *place = 9; }
int bessel_j0(void) { return 'j'; }
int bessel_J0(void) { return 'J'; }
int status(struct status *s) { return s->code; }
int load(void) { return 3; }

int counter = 10;
const char *const weekdays[] = {"Monday", "Tuesday"};
int counter_next(void) { return ++counter; }

static char order[8];
void note_start(char c) { order[strlen(order)] = c; }
__attribute__((constructor(102))) static void second(void) { note_start('b'); }
__attribute__((constructor(101))) static void first(int argc, char **argv) { note_start(argc && !argv[argc] ? 'a' : '?'); }
const char *start_order(void) { return order; }

static int chosen(void) { return 5; }
static void *choose(void) { return getpid() ? chosen : 0; }
int chosen_at_load(void) __attribute__((ifunc("choose")));

__thread int per_thread = 100;
static __thread const char *volatile per_thread_text = "four";
static __thread volatile char aligned[64] __attribute__((aligned(16)));
extern __thread int shared_per_thread;
int portable_next(void);
static void *count(void *sum)
{
	*(int *)sum += ++per_thread + strlen(per_thread_text++) + ++aligned[63] + ++shared_per_thread + portable_next();
	return 0;
}
int thread_counts(void)
{
	int sum = 0;
	for (int i = 0; i < 2; i++) {
		pthread_t thread;
		pthread_create(&thread, 0, count, &sum);
		pthread_join(thread, 0);
	}
	return sum;
}

extern int shared_numbers[4], (*shared_hook)(int);
extern double shared_weight;
int shared_sum(void);
__attribute__((noipa)) static int through_hook(int x) { return shared_hook(x); }
__attribute__((noipa)) static long with_rsi(long a, long b) { return a * (b + shared_numbers[0]); }
/* Returns the line of the first check that fails. */
int shares_variables(void)
{
#define CHECK(x) if (!(x)) return __LINE__
	setenv("FEATURES_LAST", "1", 1);
	char **last = environ;
	while (last[1])
		last++;
	CHECK(strcmp(*last, "FEATURES_LAST=1") == 0 && &environ == dlsym(RTLD_DEFAULT, "environ"));
	CHECK(fileno(stderr) == 2);
	shared_numbers[1] = 20, shared_numbers[3] += 5, shared_weight *= 2;
	CHECK(shared_sum() == 1 + 20 + 3 + 9 + 3);
	CHECK(shared_numbers[2] == 3 && shared_hook(4) == 8 && through_hook(5) == 10 && with_rsi(2, 3) == 8);
	return 0;
}

int versioned(void), versioned_old(void);
__asm__(".symver versioned_old, versioned@OLD");
int old_and_new(void) { return 10 * versioned_old() + versioned(); }

void crash(int *p) { *p = 1; }
void spin(long rounds) { for (volatile long i = 0; i < rounds; i++) {} }

int nobody_defines_this(void);
int unreached_function(void) { return nobody_defines_this(); }
