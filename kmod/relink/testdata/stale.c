/* Has the kernel copy a parameter's text to an unexported variable. */
#include <linux/module.h>

extern char devkmsg_log_str[];
module_param_string(mode, devkmsg_log_str, 10, 0644);
MODULE_LICENSE("GPL");
