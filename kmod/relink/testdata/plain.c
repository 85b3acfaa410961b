/* Uses exports only: two of the kernel's, and one of library's. */
#include <linux/module.h>

unsigned long gcd(unsigned long, unsigned long);
unsigned long int_sqrt(unsigned long) __weak;
int library_threads(void);

static unsigned long value = 144;
module_param(value, ulong, 0444);

static int __init plain_init(void)
{
	value = library_threads() + gcd(value, 60) - (int_sqrt ? int_sqrt(value) : 0);
	return 0;
}

module_init(plain_init);
MODULE_LICENSE("GPL");
