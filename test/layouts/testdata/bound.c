// Gets its struct pci_dev from a function that the kernel does not export.
#include <linux/module.h>
#include <linux/pci.h>

static int one(struct device *d, void *unused)
{
	struct pci_dev *real = pci_real_dma_dev(to_pci_dev(d));

	pr_info("seen %04x:%04x\n", real->vendor, real->device);
	return 0;
}

static int __init start(void)
{
	return bus_for_each_dev(&pci_bus_type, NULL, NULL, one);
}

module_init(start);
MODULE_LICENSE("GPL");
