/* Changes the handle while other threads call. A call that starts after the change has
 * ended must reach the new library. */

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include "stubs.h"

enum { THREADS = 4, CHANGES = 200 };

int edition(void);
static void *handles[2];
static atomic_int step; /* odd during a change */
static sem_t stalled, changed;
static atomic_int stall_load, stall_lookup;

/* A thread that stalls here loses the stubs' lock. */
static void stall(atomic_int *once)
{
	if (atomic_exchange(once, 0)) {
		sem_post(&stalled);
		sem_wait(&changed);
	}
}

void *__real_dlopen(const char *, int), *__real_dlsym(void *, const char *);
void *__wrap_dlopen(const char *file, int flags) { return stall(&stall_load), __real_dlopen(file, flags); }
void *__wrap_dlsym(void *handle, const char *name) { return stall(&stall_lookup), __real_dlsym(handle, name); }

static void *call_once(void *unused) { return (void *)(long)edition(); }

static void overtake(atomic_int *where)
{
	pthread_t thread;
	void *result;
	tenon_libone_reset();
	*where = 1;
	pthread_create(&thread, NULL, call_once, NULL);
	sem_wait(&stalled);
	tenon_libone_set_handle(handles[1]);
	sem_post(&changed);
	pthread_join(thread, &result);
	assert(result == (void *)2 && edition() == 2);
}

static void *call(void *unused)
{
	for (int before; (before = step) < 2 * CHANGES; sched_yield()) {
		int got = edition();
		assert(got == 1 + before / 2 % 2 || before % 2 || step != before);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];
	handles[0] = dlopen("libone.so", RTLD_NOW);
	handles[1] = dlopen("libtwo.so", RTLD_NOW);
	sem_init(&stalled, 0, 0);
	sem_init(&changed, 0, 0);
	overtake(&stall_load);
	overtake(&stall_lookup);

	tenon_libone_reset();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, call, NULL);
	for (int i = 1; i <= CHANGES; i++) {
		step++;
		if (i % 4 == 0)
			tenon_libone_reset(); /* the program's own reference keeps it loaded */
		else
			tenon_libone_set_handle(handles[i % 2]);
		step++;
		sched_yield();
		assert(edition() == 1 + i % 2);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
