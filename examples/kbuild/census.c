// SPDX-License-Identifier: MIT OR GPL-2.0
/* Counts processes with three of the kernel's symbols that no module is offered. */
#include <linux/cpumask.h>
#include <linux/module.h>
#include <linux/percpu.h>

#include "have.h"

#if !HAVE_NR_PROCESSES_USABLE || !HAVE_MAX_THREADS_USABLE || !HAVE_PROCESS_COUNTS_USABLE
#error "this kernel, or this strategy, lacks a symbol that census needs"
#endif

extern int nr_processes(void);
extern int max_threads;
DECLARE_PER_CPU(unsigned long, process_counts);

/* The module does without this one on a kernel that lacks it. */
extern unsigned long long nr_context_switches(void) __weak;

static int __init census_init(void)
{
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += per_cpu(process_counts, cpu);
	pr_info("census: %d processes, %lu by CPU, at most %d\n", nr_processes(), sum, max_threads);
	if (nr_context_switches)
		pr_info("census: %llu context switches\n", nr_context_switches());
	return 0;
}

static void __exit census_exit(void)
{
}

module_init(census_init);
module_exit(census_exit);
MODULE_DESCRIPTION("Counts processes through unexported symbols");
MODULE_LICENSE("Dual MIT/GPL");
