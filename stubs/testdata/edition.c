/* A library that is built in editions. Its constructor and destructor call its own
 * functions, which leads through the stubs if those are exported. */

#include <stdio.h>

static int calls;

int edition(void) { return EDITION; }
int count(void) { return ++calls; }
int farewell(void) { return -EDITION; }
#if EDITION > 1
int novelty(void) { return 20; }
#endif

__attribute__((constructor)) static void start(void) { printf("[%d]", edition()); }
__attribute__((destructor)) static void stop(void) { printf("[%d]", farewell()); }
