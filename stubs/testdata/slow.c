/* A library whose constructor is slow, and calls back into the program half way. */

#include <unistd.h>

__attribute__((weak)) void during_load(void);
static int ready;

__attribute__((constructor)) static void start(void)
{
	if (during_load)
		during_load();
	usleep(30000);
	ready = 1;
}

int is_ready(void) { return ready; }
double scale(int n, double x) { return ready * n * x; }
