/* Modules' exit handlers and destructors, which run at unload or when C calls exit. The
 * C library's own list reuses only the entries at its end, so reloading would grow it. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

struct entry {
	struct entry *next;
	void (*function)(void *);
	void *argument, *module;
};

int __cxa_atexit(void (*)(void *), void *, void *);
void __cxa_finalize(void *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *handlers, *destructors; /* newest first */
static void *latest;                         /* the module that added the last entry */

static struct entry *take(struct entry **link, uintptr_t start, uintptr_t size)
{
	while (*link && (uintptr_t)(*link)->module - start >= size)
		link = &(*link)->next;
	struct entry *e = *link;
	if (e)
		*link = e->next;
	return e;
}

void tenon_run_exits(uintptr_t start, uintptr_t size)
{
	for (;;) {
		pthread_mutex_lock(&lock);
		struct entry *e = take(&handlers, start, size);
		if (!e)
			e = take(&destructors, start, size);
		pthread_mutex_unlock(&lock);
		if (!e)
			return;
		struct entry due = *e;
		free(e);
		due.function(due.argument);
	}
}

static void at_exit(void *module)
{
	if (module == __atomic_load_n(&latest, __ATOMIC_RELAXED))
		tenon_run_exits(0, UINTPTR_MAX);
}

static int add(struct entry **list, void (*function)(void *), void *argument, void *module)
{
	struct entry *e = malloc(sizeof *e);
	if (!e)
		return -1;
	pthread_mutex_lock(&lock);
	*e = (struct entry){*list, function, argument, module};
	*list = e;
	/* Stay ahead of the handlers of any library that was opened for this module. */
	if (module != latest) {
		__atomic_store_n(&latest, module, __ATOMIC_RELAXED);
		__cxa_finalize(&lock);
		__cxa_atexit(at_exit, module, &lock);
	}
	pthread_mutex_unlock(&lock);
	return 0;
}

int tenon_atexit(void (*function)(void *), void *argument, void *module)
{
	return add(&handlers, function, argument, module ? module : (void *)function);
}

int tenon_add_destructor(void (*function)(void *), void *argument, void *module)
{
	return add(&destructors, function, argument, module);
}
