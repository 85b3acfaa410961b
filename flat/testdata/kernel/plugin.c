#include <stdint.h>

void printk(const char *format, ...);
extern int ticks;

static const char *const states[] = {"off", "on"};
static int calls;

int dyncode_entry(int a, int b, int c, int d, int e, int f, int g, int h)
{
	uint64_t cs, cr0;
	__asm__ volatile("mov %%cs, %0; mov %%cr0, %1" : "=r"(cs), "=r"(cr0)); /* faults outside ring 0 */
	printk("ring %d, paging %s, call %d, tick %d\n", (int)cs & 3, *(const char *const volatile *)&states[cr0 >> 31 & 1], ++calls, ticks++);
	return a + b + c + d + e + f + g + h;
}
