/* Has no init function, and offers what it reads from an unexported variable. */
#include <linux/module.h>

extern int max_threads;

int library_threads(void);
int library_threads(void)
{
	return max_threads;
}
EXPORT_SYMBOL(library_threads);
MODULE_LICENSE("GPL");
