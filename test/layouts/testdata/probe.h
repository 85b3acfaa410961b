// A module that shows the first argument of each call of FUNCTION, as tracing tools do.
#include <linux/kprobes.h>
#include <linux/module.h>

static int called(struct kprobe *p, struct pt_regs *regs)
{
	show((void *)regs->di);
	return 0;
}

static struct kprobe probe = { .symbol_name = FUNCTION, .pre_handler = called };

static int __init start(void)
{
	return register_kprobe(&probe);
}

module_init(start);
MODULE_LICENSE("GPL");
