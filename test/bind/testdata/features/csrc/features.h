#include <complex.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "limits/own.h"

#define NEGATIVE (-5)
#define LARGEST UINT64_MAX
#define LEAST INT64_MIN
#define LETTER 'a'
#define THIRD (1.0f / 3)
#define WHOLE 2.0
#define TEXT "a\0b\xff" "\"c\""
#define SIZE sizeof(struct shape)
#define lower_case 1
#define _UNDERSCORED (NEGATIVE * 2)
#define NOWHERE ((void *)-1)
#define NO_VISITOR ((visitor)0)
#define WHEN __DATE__
#define WHERE __LINE__
#define OPEN twice(
#define BLOCK { 1, 2 }
#define RUNS counter_next()
#define A_TYPE struct shape
#define twice(x) (2 * (x))

enum colour { RED = -1, GREEN, BLUE = 7 /* The last. */ };
enum { HUGE_ONE = 0xffffffffffffffff };
enum { HIGH = 0x80000000, SMALL = 200 };
#define HIGH HIGH

typedef struct door door;
typedef void window;
typedef void *token;
typedef int (*visitor)(const char *name, double weight);

struct shape {
	enum colour colour; /* What it is painted. */
	union {
		double radius;
		struct { float width, height; };
	};
	unsigned visible : 1;
	int depth : 5;
	long double exact;
	char name[];
};

/*
 * Counts the letters.
 * +build ignore
 *go:generate false
 */
size_t letters(const char *text);
const char *or_null(const char *text, int type, int nil);
int describe(char *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
int describe_list(char *out, const char *format, va_list args);
long double precise(long double x);
int unprototyped();
int never_defined(void);
int renamed(void) __asm__("real_name");
#define old_name renamed
double many(signed char a, float b, short c, double d, bool e, long f, long g, long h, long i, long j, long k, float l,
	    double m, double n, double o, double p, double q, double r, float s, char t);
float complex turn(float complex z, double complex w);
int visit(visitor v, const char *name);
visitor own_visitor(void);
int year_of(const struct tm *when);
door *open_door(window *w, token t);
void fill(struct shape *s);
int fill_later(int *place, void (*meanwhile)(void));

/* These would be spelled alike. */
int bessel_j0(void), bessel_J0(void);
struct status { int code; };
int status(struct status *s);
int load(void);

extern int counter;
extern const char *const weekdays[];
extern __thread int per_thread;
int counter_next(void);

static inline int triple(int x) { return 3 * x; }
static inline int next_tripled(void) { return triple(counter_next()); }
static inline int needs_the_missing(void) { return never_defined(); }

const char *start_order(void);
int chosen_at_load(void);
int thread_counts(void);
int shares_variables(void);
int old_and_new(void);
int catches(int n);
void greet(void);
void crash(int *p);
void spin(long rounds);

/* These need only compile. */
typedef struct table *table_pointer;
typedef void (*operation)(table_pointer);
struct table { operation first, (*next)(operation); int set_x, x : 2, X; union { char read_byte; }; };
typedef struct { int a; } *only_a_pointer, only_an_array[2];
typedef int printer(const char *, ...), function(int);
static inline void takes(printer *p, function f, function **g, int n, double rows[n][n], const window *w) {}

/* GCC returns this in registers, and clang in memory. */
struct __attribute__((packed)) disputed { float a; struct { long b : 24; short c; }; };
static inline struct disputed dispute(void) { return (struct disputed){1}; }
