/* Gives the stubs handles, and resets them. They load libedition.so, which is not there
 * at first. With -DCUSTOM the program's own functions load it. */

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include "stubs.h"

int edition(void), count(void), novelty(void);

static void *own;
void *load(const char *file) { return own ? own : (own = dlopen(file, RTLD_NOW)); }
void *lookup(void *handle, const char *name, const char *version) { return dlsym(handle, name); }

static void reset(void)
{
	if (own)
		dlclose(own);
	own = NULL;
	errno = 77;
	tenon_libedition_reset();
	assert(errno == 77);
}

static void install(const char *file)
{
	unlink("libedition.so");
	assert(link(file, "libedition.so") == 0);
}

static int ten(void) { return 10; }
static void *substitute(const char *library, const char *function, const char *reason) { return ten; }

int main(void)
{
	unlink("libedition.so");
	tenon_stubs_set_handler(substitute);
	assert(!tenon_libedition_available() && edition() == 10);

	install("libone.so");
	assert(!tenon_libedition_available());
	reset();
	assert(edition() == 1 && count() == 1 && count() == 2 && novelty() == 10);
	reset();
	assert(!dlopen("libedition.so", RTLD_NOW | RTLD_NOLOAD));
	install("libtwo.so");
	assert(edition() == 2 && count() == 1 && novelty() == 20);
	reset();
	reset();

	puts(" handles");
	tenon_libedition_set_handle(NULL);
	assert(strcmp(tenon_libedition_error(), "the program gave a null handle") == 0 && edition() == 10);
	/* Without RTLD_DEEPBIND, a constructor would reach exported stubs before they have the handle. */
	for (int i = 0; i < 2; i++) {
		void *handle = dlopen("libone.so", RTLD_NOW | RTLD_DEEPBIND);
		tenon_libedition_set_handle(handle);
		assert(edition() == 1 && count() == 1 && !tenon_libedition_has("novelty"));
		reset();
		printf("still open");
		dlclose(handle);
	}
	dlopen("libtwo.so", RTLD_NOW | RTLD_GLOBAL | RTLD_DEEPBIND);
	tenon_libedition_set_handle(dlopen(NULL, RTLD_NOW));
#ifdef EXPORTED
	assert(!tenon_libedition_has("count")); /* it finds the stub */
	tenon_libedition_set_handle(RTLD_NEXT);
#endif
	assert(edition() == 2 && novelty() == 20);
}
