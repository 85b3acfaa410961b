// Exceptions and a backtrace cross first calls. With -DLIBRARY it is the library.

extern "C" void thrower(int n)
#ifdef LIBRARY
{
	throw n;
}
#else
;
#include <cstdio>
#include <dlfcn.h>
#include <execinfo.h>

#include "stubs.h"

extern "C" void absent(void);

static void *refuse(const char *, const char *function, const char *)
{
	void *frames[16];
	int count = backtrace(frames, 16);
	for (int i = 0; i < count; i++)
		if (Dl_info info; dladdr(frames[i], &info) && info.dli_sname)
			printf("%s ", info.dli_sname);
	throw function;
}

extern "C" __attribute__((noinline)) void outer(void)
{
	try {
		absent();
	} catch (const char *function) {
		printf("caught %s\n", function);
	}
}

int main(int argc, char **)
{
	tenon_stubs_set_handler(refuse);
	for (int i = 0; i < 2; i++) {
		outer();
		try {
			thrower(argc + i);
		} catch (int n) {
			printf("caught %d\n", n);
		}
	}
}
#endif
