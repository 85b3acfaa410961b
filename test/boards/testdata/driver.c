#include <stddef.h>

void print(const char *);
extern int host_version;

char *erl_id = "driver", *erl_dependancies[] = {"libc", NULL};
int driver_count = 40;
static int opened;

int driver_open(void) { return driver_count + host_version + 2 * ++opened; }

__attribute__((constructor)) static void construct(void) { print("+driver "); }
__attribute__((destructor)) static void destroy(void) { print("-driver "); }

int _start(void)
{
	print("driver ");
	return opened;
}
