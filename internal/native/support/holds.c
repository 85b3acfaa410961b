/* Notes the threads and thread keys that lead into a module, whose pages must then stay. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

struct thread {
	struct thread *next;
	void *(*routine)(void *);
	void *argument;
	uintptr_t code, creator; /* where it will run, and what started it */
	int rounds;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct thread *threads;
static pthread_key_t ending;
static int have_key;
static uintptr_t key_destructors[PTHREAD_KEYS_MAX];

static void forget(struct thread *t)
{
	pthread_mutex_lock(&lock);
	struct thread **link = &threads;
	while (*link != t)
		link = &(*link)->next;
	*link = t->next;
	pthread_mutex_unlock(&lock);
	free(t);
}

/* A key's destructor runs however the thread ends, and before a join returns. It asks to
 * be called again, so as to come after those of other keys. */
static void end(void *self)
{
	struct thread *t = self;
	if (++t->rounds == PTHREAD_DESTRUCTOR_ITERATIONS || pthread_setspecific(ending, t) != 0)
		forget(t);
}

static void make_key(void) { have_key = pthread_key_create(&ending, end) == 0; }

static void *begin(void *self)
{
	struct thread *t = self;
	if (have_key) /* else it counts as running for ever */
		pthread_setspecific(ending, t);
	return t->routine(t->argument);
}

static int create(pthread_t *id, const pthread_attr_t *attributes, struct thread wanted)
{
	struct thread *t = malloc(sizeof *t);
	if (!t)
		return EAGAIN;
	pthread_once(&once, make_key);
	pthread_mutex_lock(&lock);
	*t = wanted;
	t->next = threads;
	threads = t;
	pthread_mutex_unlock(&lock);
	int error = pthread_create(id, attributes, begin, t);
	if (error)
		forget(t);
	return error;
}

#define CALLER ((uintptr_t)__builtin_return_address(0))

int tenon_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument)
{
	return create(id, attributes, (struct thread){0, routine, argument, (uintptr_t)routine, CALLER, 0});
}

/* thrd_join takes the low bits of what the routine leaves in its result register. */
int tenon_thrd_create(thrd_t *id, void *(*routine)(void *), void *argument)
{
	int error = create(id, 0, (struct thread){0, routine, argument, (uintptr_t)routine, CALLER, 0});
	return !error ? thrd_success : error == ENOMEM ? thrd_nomem : thrd_error;
}

/* std::thread::_State, whose layout is part of libstdc++'s ABI. */
struct state {
	const struct {
		void (*destroy)(struct state *), (*destroy_and_free)(struct state *), (*run)(struct state *);
	} *methods;
};

static void *run_state(void *argument)
{
	struct state *s = argument;
	s->methods->run(s);
	s->methods->destroy_and_free(s);
	return 0;
}

void (*tenon_throw_system_error)(int);

/* std::thread::_M_start_thread, which takes a unique_ptr to the state. */
void tenon_start_std_thread(pthread_t *id, struct state **owner)
{
	struct state *s = *owner;
	int error = create(id, 0, (struct thread){0, run_state, s, (uintptr_t)s->methods->run, CALLER, 0});
	if (error)
		tenon_throw_system_error(error);
	*owner = 0;
}

static void note_key(pthread_key_t key, void (*destructor)(void *))
{
	if (key < PTHREAD_KEYS_MAX)
		__atomic_store_n(&key_destructors[key], (uintptr_t)destructor, __ATOMIC_RELAXED);
}

int tenon_pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
	int error = pthread_key_create(key, destructor);
	if (!error)
		note_key(*key, destructor);
	return error;
}

int tenon_tss_create(tss_t *key, void (*destructor)(void *))
{
	return tenon_pthread_key_create(key, destructor) ? thrd_error : thrd_success;
}

int tenon_pthread_key_delete(pthread_key_t key)
{
	note_key(key, 0);
	return pthread_key_delete(key);
}

int tenon_holds(uintptr_t start, uintptr_t size)
{
	int held = 0;
	pthread_mutex_lock(&lock);
	for (const struct thread *t = threads; t; t = t->next)
		held |= t->code - start < size || t->creator - start < size;
	pthread_mutex_unlock(&lock);
	for (int key = 0; key < PTHREAD_KEYS_MAX; key++)
		held |= __atomic_load_n(&key_destructors[key], __ATOMIC_RELAXED) - start < size;
	return held;
}
