/* The default back end. The functions named here must not be stubs themselves:
 * ../backend.go lists them. */

#include "resolver.h"

enum { RTLD_LAZY = 1 };
#ifdef __x86_64__
enum { SYS_nanosleep = 35 };
#else
enum { SYS_nanosleep = 101 };
#endif

void *dlopen(const char *, int), *dlsym(void *, const char *);
__attribute__((weak)) void *dlvsym(void *, const char *, const char *); /* musl has none */
char *dlerror(void);
int *__errno_location(void);
uintptr_t pthread_self(void);
long syscall(long, ...), write(int, const void *, size_t);
void abort(void);

/* libc's usleep would make a first call a cancellation point. */
static int rest(unsigned microseconds)
{
	long time[2] = {0, 1000L * microseconds};
	return syscall(SYS_nanosleep, time, NULL);
}

SHARED const struct platform *tenon_stubs1_dlopen_platform(void)
{
	/* A second dlopen is harmless, so there is no reason to wait long. */
	static const struct platform libc = {__errno_location, pthread_self, rest, write, abort, dlerror, 1};
	return &libc;
}

SHARED void *tenon_stubs1_dlopen_load(const char *file) { return dlopen(file, RTLD_LAZY); }

SHARED void *tenon_stubs1_dlopen_lookup(void *handle, const char *name, const char *version)
{
	return version && dlvsym ? dlvsym(handle, name, version) : dlsym(handle, name);
}
