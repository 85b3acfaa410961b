/* Has a global setter that calls a static function, whose symbol strip removes. */
#include <linux/module.h>

extern int max_threads;

static noinline int helper(void)
{
	return max_threads < 100;
}

int set(const char *, const struct kernel_param *);
int set(const char *value, const struct kernel_param *parameter)
{
	return helper() ? -EINVAL : 0;
}

module_param_call(setter, set, NULL, NULL, 0);
MODULE_LICENSE("GPL");
