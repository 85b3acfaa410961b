/* What the parts of the resolver share.
 *
 * Every archive carries a copy of the resolver, and a program keeps only one. So
 * all definitions are weak, and the 1 in their names is the version of the
 * structures below: change it, here and in ../template.go, when they change. */

#include <stddef.h>
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define SHARED __attribute__((weak)) HIDDEN

#define GET(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define SET(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define SWAP(place, expected, value) \
	__atomic_compare_exchange_n(place, expected, value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

/* What the resolver uses of the system. Any of the functions may be null. */
struct platform {
	int *(*errno_location)(void);
	uintptr_t (*pthread_self)(void);
	int (*usleep)(unsigned);
	long (*write)(int, const void *, size_t);
	void (*abort)(void);
	char *(*dlerror)(void);
	unsigned patience_seconds; /* how long to wait for a thread that is binding */
};

struct backend {
	const struct platform *(*platform)(void);
	void *(*load)(const char *file);
	void *(*lookup)(void *handle, const char *name, const char *version);
};

struct module {
	struct backend backend;
	const char *file;
	void *handle;
	uintptr_t loader; /* the thread that began to load it, or 0 */
	int settled; /* loading has failed, or has ended and the constructors with it */
	char error[256];
	uint16_t loads; /* how many references to the handle are the stubs' own */
	uint16_t epoch; /* how often it has been reset or given a handle */
};
_Static_assert(sizeof(struct module) == 312, "version 1 has this size, and zeros where it has no field");

/* One for each stub in the program, end to end in one section. */
struct slot {
	void *target;   /* where the stub jumps */
	void *found;    /* what the lookup gave; null before it */
	int32_t module; /* relative to this field */
	char name[];    /* then the version, and zeros up to a multiple of 8 bytes */
};

HIDDEN const char *tenon_stubs1_open(struct module *);
HIDDEN int tenon_stubs1_has(struct module *, const char *name);
HIDDEN int tenon_stubs1_bind_all(struct module *);
HIDDEN void tenon_stubs1_set_handle(struct module *, void *handle);
HIDDEN void tenon_stubs1_reset(struct module *, int (*unload)(void *handle));
HIDDEN int tenon_stubs1_is_stub(const char *name);

/* Until a platform is filled in, its patience says how far that has got. */
enum { EMPTY, FILLING, PATIENCE_SECONDS = 10 };

/* Fills in a platform that may have no C library, once. ask, which may be null,
 * finds a function that is not linked in. */
HIDDEN const struct platform *tenon_stubs1_survey(struct platform *, void *(*ask)(const char *name));

/* The address of a weakly declared function, unless it is only a stub. */
#define LINKED(function) (tenon_stubs1_is_stub(#function) ? NULL : (void *)function)

static inline void relax(void)
{
#ifdef __x86_64__
	__asm__ volatile("pause");
#else
	__asm__ volatile("isb");
#endif
}
