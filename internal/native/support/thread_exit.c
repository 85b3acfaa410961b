/* Destructors of thread_local objects. The C library's own list cannot give an entry
 * back, and Go's threads outlive modules, so it would call into freed pages. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

struct entry {
	struct entry *next;
	void (*destroy)(void *);
	void *object, *module;
};

struct thread {
	struct thread *next;
	struct entry *entries; /* newest first */
	void *running;         /* the module whose destructor it is in */
};

int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static struct thread *threads;
static pthread_key_t key;
static int have_key;

/* Takes a thread's entries for a range of modules off its list. Holds the lock,
 * except while it runs one. */
static void drain(struct thread *t, uintptr_t start, uintptr_t size, int run)
{
	for (struct entry **link = &t->entries, *e; (e = *link);) {
		if ((uintptr_t)e->module - start >= size) {
			link = &e->next;
			continue;
		}
		*link = e->next;
		if (run) {
			void *outer = t->running;
			t->running = e->module;
			pthread_mutex_unlock(&lock);
			e->destroy(e->object);
			pthread_mutex_lock(&lock);
			t->running = outer;
			pthread_cond_broadcast(&finished);
			link = &t->entries;
		}
		free(e);
	}
}

static void end_thread(void *self)
{
	pthread_mutex_lock(&lock);
	drain(self, 0, UINTPTR_MAX, 1);
	struct thread **link = &threads;
	while (*link != self)
		link = &(*link)->next;
	*link = (*link)->next;
	pthread_setspecific(key, 0);
	pthread_mutex_unlock(&lock);
	free(self);
}

int tenon_thread_atexit(void (*destroy)(void *), void *object, void *module)
{
	pthread_mutex_lock(&lock);
	if (!have_key)
		have_key = pthread_key_create(&key, 0) == 0;
	struct thread *self = have_key ? pthread_getspecific(key) : 0;
	int fresh = !self;
	struct entry *e = malloc(sizeof *e);
	if (!have_key || !e || (fresh && !(self = calloc(1, sizeof *self))))
		abort();
	if (fresh) {
		self->next = threads;
		threads = self;
		pthread_setspecific(key, self);
	}
	*e = (struct entry){self->entries, destroy, object, module};
	self->entries = e;
	pthread_mutex_unlock(&lock);
	return fresh ? __cxa_thread_atexit_impl(end_thread, self, &lock) : 0;
}

void tenon_drop_thread_exits(uintptr_t start, uintptr_t size)
{
	pthread_mutex_lock(&lock);
	struct thread *self = have_key ? pthread_getspecific(key) : 0;
	if (self)
		drain(self, start, size, 1);
	for (struct thread *t = threads; t;) {
		drain(t, start, size, 0);
		if (t != self && (uintptr_t)t->running - start < size) {
			pthread_cond_wait(&finished, &lock);
			t = threads;
		} else {
			t = t->next;
		}
	}
	pthread_mutex_unlock(&lock);
}
