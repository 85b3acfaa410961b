/* Uses one symbol of each kind, and shows what it got in read-only parameters. */
#include <linux/cpumask.h>
#include <linux/module.h>
#include <linux/percpu.h>

/* Exported. */
unsigned long gcd(unsigned long, unsigned long);
unsigned long int_sqrt(unsigned long) __weak;

/* Not exported. */
unsigned long kallsyms_lookup_name(const char *);
int nr_processes(void);
extern int max_threads;
DECLARE_PER_CPU(unsigned long, process_counts);
unsigned long long nr_context_switches(void) __weak;
extern int tenon_nowhere __weak;

static int *volatile pointer = &max_threads;
static char report[128];
module_param_string(report, report, sizeof report, 0444);
static unsigned long square = 144;
module_param(square, ulong, 0444);

static int __init probe_init(void)
{
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu(process_counts, cpu);
	snprintf(report, sizeof report, "%lx %d %d percpu=%d,%d gcd=%lu root=%lu switches=%d nowhere=%d",
		 kallsyms_lookup_name("kernel_clone"), max_threads, *pointer,
		 sum > 0 && sum == nr_processes(), this_cpu_read(process_counts) == sum, gcd(square, 60),
		 int_sqrt ? int_sqrt(square) : 0, nr_context_switches ? nr_context_switches() > 0 : -1, &tenon_nowhere != NULL);
	return 0;
}

static void __exit probe_exit(void)
{
}

module_init(probe_init);
module_exit(probe_exit);
MODULE_LICENSE("GPL");
