/* Is stale.c with a weak reference. */
extern char devkmsg_log_str[] __attribute__((weak));

#include "stale.c"
