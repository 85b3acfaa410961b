// Walks the same bus as walker.c, and reads only struct device, which keeps its layout.
#include <linux/module.h>
#include <linux/device.h>

extern struct bus_type pci_bus_type;

static int one(struct device *d, void *unused)
{
	pr_info("seen %s\n", dev_name(d));
	return 0;
}

static int __init start(void)
{
	return bus_for_each_dev(&pci_bus_type, NULL, NULL, one);
}

module_init(start);
MODULE_LICENSE("GPL");
