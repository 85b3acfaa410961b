/* Uses unexported functions only, since some kernels' maps have no variables. */
#include <linux/module.h>

unsigned long kallsyms_lookup_name(const char *);
int nr_processes(void);
unsigned long long nr_context_switches(void) __weak;
void tenon_nowhere(void) __weak;

static int (*volatile pointer)(void) = nr_processes;
static char report[128];
module_param_string(report, report, sizeof report, 0444);

static noinline unsigned long look_up(void)
{
	return kallsyms_lookup_name("kernel_clone");
}

static int __init start(void)
{
	if (tenon_nowhere)
		tenon_nowhere();
	snprintf(report, sizeof report, "%lx processes=%d switches=%d", look_up(), pointer() > 0 && nr_processes() > 0,
		 nr_context_switches ? nr_context_switches() > 0 : -1);
	return 0;
}

static void __exit stop(void)
{
}

module_init(start);
module_exit(stop);
MODULE_LICENSE("GPL");
