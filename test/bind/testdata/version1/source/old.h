/* Never generate this again: it shows that a package from the first release goes on working.
 *   gcc -O2 -fPIE -c source/old.c && tenon bind -o . --package user --short short source/old.h old.o */

typedef struct { long a, b, c; const char *text; } large;
typedef struct { int low : 3; _Bool set : 1; } bits;

extern int started;
large grow(large l, _Bool by, float more);
bits short_flip(bits b);
double short_scale(int n, double x);
const char *format(const char *pattern, ...);
int apply(int (*f)(int), int n);
