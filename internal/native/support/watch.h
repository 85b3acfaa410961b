/* What the handler in crash.c knows about loaded code. See crash.go. */
#include <link.h>
#include <signal.h>
#include <stdint.h>

/* link.TableEntry. Its record is a byte of kind and scope, then the name. */
struct entry {
	uint64_t address;
	uint32_t size, end;
};

struct module {
	struct module *next, *previous;
	uintptr_t start, size;
	const char *name;
	const struct entry *entries;
	intptr_t count;
	const char *records;
	const ElfW(Sym) *symbols; /* instead, for a shared object */
	const char *names;
	uintptr_t bias;
};

struct watch {
	struct module list;
	uintptr_t fatal;
	char *(*demangle)(const char *, char *, size_t *, int *);
	void (*previous[SIGSEGV + 1])(int, siginfo_t *, void *);
};

void tenon_watch_crashes(void);
