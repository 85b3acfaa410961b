/* The console back end. It uses what the program has linked in, and finds the rest in
 * libkernel. Two system calls are enough to get there. */

#include "resolver.h"

typedef int loader_t(const char *file, size_t size, const void *arguments, unsigned flags, const void *options, int *result);

enum { SYS_dynlib_dlsym = 591, SYS_dynlib_load_prx = 594 };

typedef int finder_t(int module, const char *name, void **address);

__attribute__((weak)) finder_t sceKernelDlsym;
__attribute__((weak)) loader_t sceKernelLoadStartModule;
__attribute__((weak)) int *__error(void);

/* Both calls give 0 or an error's number, so the carry flag adds nothing. */
static int enter_kernel(long number, uintptr_t first, const void *second, void *third)
{
	register long fourth __asm__("r10") = 0;
	__asm__ volatile("syscall"
			 : "+a"(number), "+D"(first), "+S"(second), "+d"(third), "+r"(fourth)
			 :
			 : "rcx", "r8", "r9", "r11", "memory", "cc");
	return number;
}

static int ask_kernel(int module, const char *name, void **address)
{
	return enter_kernel(SYS_dynlib_dlsym, module, name, address);
}

static finder_t *finder(void)
{
	static finder_t *chosen;
	if (!GET(&chosen))
		SET(&chosen, LINKED(sceKernelDlsym) ?: ask_kernel);
	return GET(&chosen);
}

static void *find(int module, const char *name)
{
	void *address = NULL;
	return finder()(module, name, &address) == 0 ? address : NULL;
}

/* libkernel.sprx is always loaded. The kernel tells its handle, which is usually one of two. */
static void *in_libkernel(const char *name)
{
	int module;
	if (finder() == ask_kernel && enter_kernel(SYS_dynlib_load_prx, (uintptr_t)"libkernel.sprx", NULL, &module) == 0)
		return find(module, name);
	return find(0x2001, name) ?: find(1, name);
}

static struct platform platform;

SHARED const struct platform *tenon_stubs1_console_platform(void) { return tenon_stubs1_survey(&platform, in_libkernel); }

/* Stands in for __error in system calls. The program's sceKernelDlsym may be such a
 * call, and fail during the survey, so this must not wait for the survey to end. */
SHARED int *tenon_stubs1_console_error(void)
{
	static int nowhere;
	int *(*location)(void) = GET(&platform.errno_location) ?: LINKED(__error);
	if (!location && GET(&platform.patience_seconds) != FILLING)
		location = tenon_stubs1_console_platform()->errno_location;
	return location ? location() : &nowhere;
}

/* 0 is a module like any other, so a handle is the module plus one. */
SHARED void *tenon_stubs1_console_load(const char *file)
{
	static loader_t *loader;
	static int sought;
	if (!GET(&sought)) {
		SET(&loader, LINKED(sceKernelLoadStartModule) ?: in_libkernel("sceKernelLoadStartModule"));
		SET(&sought, 1);
	}
	int result, module = loader ? loader(file, 0, NULL, 0, NULL, &result) : -1;
	return module < 0 ? NULL : (void *)((uintptr_t)module + 1);
}

SHARED void *tenon_stubs1_console_lookup(void *handle, const char *name, const char *version)
{
	(void)version;
	return find((uintptr_t)handle - 1, name);
}
