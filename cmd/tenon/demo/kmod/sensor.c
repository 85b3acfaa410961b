/* A made-up driver for tenon demo. */
#include "module.h"

MODULE("sensor", "6.1.0-1-demo SMP mod_unload modversions ", "GPL");
VERSION(module_layout, 0x5c1e77a0);
IMPORT(_printk, 0x92997ed8);
IMPORT(i2c_transfer, 0x1b2c44e0);
IMPORT(i2c_del_driver, 0x6f03b2d9);
