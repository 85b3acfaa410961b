/* A firmware that only waits for a debugger. */
#include "board.h"

int host_version = 5;
int (*volatile next)(void);

__attribute__((noinline)) void idle(void) { __asm__ volatile(""); }

int main(void)
{
	print("host ");
	for (;; idle())
		if (next)
			next();
}
