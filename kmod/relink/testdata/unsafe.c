/* Breaks each safety rule once. The test finds names for the first three. */
#include <linux/jump_label.h>
#include <linux/module.h>

#include "names.h"

void ambiguous(void) asm(AMBIGUOUS);
void clone(void) asm(CLONE);
void cloned(void) asm(CLONED) __weak;
void start_kernel(void);
int nr_processes(void);
unsigned long long nr_context_switches(void);
extern int max_threads, nr_threads;
extern unsigned long total_forks;
DECLARE_STATIC_KEY_FALSE(sched_numa_balancing);

static int (*volatile sealed)(void) = nr_processes;

module_param(max_threads, int, 0);

static noinline int helper(void)
{
	return nr_context_switches() == 1;
}

static int set(const char *value, const struct kernel_param *parameter)
{
	return helper() ? -EINVAL : 0;
}

module_param_call(setter, set, NULL, NULL, 0);

/* These two are safe: nothing follows the pointer, or calls the function, before init. */
static struct {
	int level;
	int *threads;
} settings = { 1, &nr_threads };
module_param_named(level, settings.level, int, 0);

static noinline int late(void)
{
	return total_forks + *settings.threads;
}

static int __init unsafe_init(void)
{
	ambiguous();
	clone();
	cloned();
	start_kernel();
	return static_branch_unlikely(&sched_numa_balancing) ? sealed() : late();
}

module_init(unsafe_init);
MODULE_LICENSE("GPL");
