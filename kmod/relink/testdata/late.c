/* Has the tables of an ordinary module, in and around code that uses an unexported variable. */
#include <linux/jump_label.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <asm/cpufeature.h>

extern int max_threads;

static int threads, numbers[2];
static bool flag;
static char buffer[8], *text = "none", *texts[2];
module_param(threads, int, 0444);
module_param(flag, bool, 0644);
module_param(text, charp, 0644);
module_param_string(buffer, buffer, sizeof buffer, 0644);
module_param_array(numbers, int, NULL, 0644);
module_param_array(texts, charp, NULL, 0644);

static DEFINE_STATIC_KEY_FALSE(key);
static atomic_t calls;

int late_threads(void);
noinline int late_threads(void)
{
	might_sleep();
	atomic_inc(&calls);
	WARN_ON(max_threads < 0);
	pr_debug("%d threads\n", max_threads);
	if (static_branch_unlikely(&key) && static_cpu_has(X86_FEATURE_AVX))
		asm volatile("1: nop\n2:\n" _ASM_EXTABLE(1b, 2b));
	return max_threads;
}
EXPORT_SYMBOL(late_threads);

/* Once strip has run, nothing tells these from the parameters' data. */
static int (*const constant)(void) __used = late_threads;
static int (*volatile variable)(void) = late_threads;

static int __init start(void)
{
	threads = variable();
	return 0;
}

static void __exit stop(void)
{
	threads = max_threads;
}

module_init(start);
module_exit(stop);
MODULE_LICENSE("GPL");
