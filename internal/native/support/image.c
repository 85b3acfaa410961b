/* The start code of a prelinked image: what crtbegin.o is to another shared object. */
#include <stdio.h>
#include <stdlib.h>

#include "watch.h"

typedef void function(int, char **, char **);

/* See start.go in package prelink. Each field but the first two is an offset in the image. */
struct start {
	const char *file; /* from package image */
	uintptr_t unpatched;
	uintptr_t self, size, name, ifuncs, init, fini;
	uintptr_t symbols, count, names; /* in the file */
} tenon_start = {.self = 1}; /* not all zeros, so that the file has room for it */

struct watch tenon_watch;

extern char **environ;
extern char *__cxa_demangle(const char *, char *, size_t *, int *) __attribute__((visibility("default"), weak));
extern unsigned long __getauxval(unsigned long);

void tenon_start_image(int argc, char **argv)
{
	static struct module module;
	const struct start *s = &tenon_start;
	uintptr_t base = (uintptr_t)s - s->self;
	if (s->unpatched) {
		fputs("tenon: this image has code to patch, so only its Go package can load it\n", stderr);
		abort();
	}
	if (s->file) {
		module = (struct module){
			.start = base, .size = s->size, .name = (const char *)(base + s->name), .bias = base,
			.symbols = (const void *)(s->file + s->symbols), .count = s->count, .names = s->file + s->names,
		};
		tenon_watch.list.next = &module;
		tenon_watch.demangle = __cxa_demangle;
		tenon_watch_crashes();
		/* A Go program ends without calling exit, so whatever was in a buffer would be lost. */
		setvbuf(stdout, 0, _IONBF, 0);
	}
	for (const uintptr_t *f = (const uintptr_t *)(base + s->ifuncs); *f; f += 2)
		*(void **)(base + f[0]) = ((void *(*)(unsigned long))(base + f[1]))(__getauxval(AT_HWCAP));
	for (const uintptr_t *f = (const uintptr_t *)(base + s->fini); *f; f++)
		atexit((void (*)(void))(base + *f));
	for (const uintptr_t *f = (const uintptr_t *)(base + s->init); *f; f++)
		((function *)(base + *f))(argc, argv, environ);
}
