// Imports nothing whose CRC covers struct pci_dev, and reads it.
#include <linux/module.h>
#include <linux/pci.h>

static int one(struct device *d, void *unused)
{
	pr_info("seen %04x:%04x\n", to_pci_dev(d)->vendor, to_pci_dev(d)->device);
	return 0;
}

static int __init start(void)
{
	return bus_for_each_dev(&pci_bus_type, NULL, NULL, one);
}

module_init(start);
MODULE_LICENSE("GPL");
