/* A plugin in plain C. It knows nothing of its host, and imports what it leaves undefined. */
#include <stddef.h>

int printf(const char *format, ...);
size_t strlen(const char *);
extern int host_version;
__attribute__((weak)) void host_beep(void);

static const char *const ordinals[] = {"first", "second", "third"};
static int calls;

int dyncode_entry(const char *name)
{
	printf("Hello, %s, for the %s time, from host version %d.\n", name, ordinals[calls++ % 3], host_version);
	if (host_beep)
		host_beep();
	return strlen(name);
}
