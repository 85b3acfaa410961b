/* Binding: load a module once, look a function up once, and tell the stub. It
 * calls nothing but what the module's back end offers. */

#include "resolver.h"

/* What a slot may have found instead of a function. */
#define MISSING ((void *)-1)
#define OWN_STUB ((void *)-2)

typedef void *handler_t(const char *library, const char *function, const char *reason);

extern char __start_tenon_slots1[] SHARED, __stop_tenon_slots1[] SHARED;
extern char __start_tenon_exports1[] SHARED, __stop_tenon_exports1[] SHARED;
HIDDEN void tenon_stubs1_enter(void);

static handler_t *handler;
static uintptr_t owner; /* the thread that is binding, or 0 */

static size_t length(const char *s)
{
	size_t n = 0;
	while (s[n])
		n++;
	return n;
}

static int equal(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

static const char *version_of(const struct slot *s) { return s->name + length(s->name) + 1; }

static struct module *module_of(struct slot *s) { return (void *)((uintptr_t)&s->module + s->module); }

static struct slot *after(struct slot *s)
{
	const char *version = version_of(s);
	return (void *)(((uintptr_t)version + length(version) + 1 + 7) & -8);
}

#define EACH_SLOT(s) for (struct slot *s = (void *)__start_tenon_slots1; s != (void *)__stop_tenon_slots1; s = after(s))

/* A stay in the resolver. It holds the lock, and keeps the caller's errno. */
struct visit {
	const struct platform *platform;
	uintptr_t thread;
	int nested; /* the thread is loading a library, whose constructor has called a stub */
	int saved_errno;
	uint16_t epoch; /* the module's, when its handle was last read */
};

enum { NAP_MICROSECONDS = 1000 };

static void nap(const struct platform *p)
{
	if (p->usleep)
		p->usleep(NAP_MICROSECONDS);
	else
		for (int i = 0; i < 50 * NAP_MICROSECONDS; i++)
			relax();
}

/* An owner that makes no progress loses the lock. It may be waiting for the
 * system loader's lock, held by the very constructor that has called this stub,
 * or have been left behind by fork. That is safe: two threads that both load and
 * look up get the same answers, and is_stale catches an answer from before a reset. */
static void lock(struct visit *v)
{
	unsigned naps = 0, patience = v->platform->patience_seconds * (1000000 / NAP_MICROSECONDS);
	for (uintptr_t previous = 0, now; (now = GET(&owner)) != v->thread; previous = now) {
		naps = now == previous ? naps + 1 : 0;
		if (now && naps < patience)
			nap(v->platform);
		else if (SWAP(&owner, &now, v->thread))
			return;
	}
	v->nested = 1;
}

static void unlock(struct visit *v)
{
	uintptr_t thread = v->thread;
	if (!v->nested)
		SWAP(&owner, &thread, 0);
}

/* Takes the lock again if it was lost, and tells whether the module has changed. */
static int is_stale(struct visit *v, struct module *m)
{
	if (GET(&owner) != v->thread)
		lock(v);
	return GET(&m->epoch) != v->epoch;
}

static void begin(struct visit *v, struct module *m)
{
	const struct platform *p = m->backend.platform();
	int *error = p->errno_location ? p->errno_location() : NULL;
	v->platform = p;
	v->thread = p->pthread_self ? p->pthread_self() : error ? (uintptr_t)error : 1;
	v->nested = 0;
	v->saved_errno = error ? *error : 0;
	lock(v);
}

static void end(struct visit *v)
{
	unlock(v);
	if (v->platform->errno_location)
		*v->platform->errno_location() = v->saved_errno;
}

static void set_error(struct module *m, const char *why)
{
	size_t i = 0;
	for (; why[i] && i < sizeof m->error - 1; i++)
		m->error[i] = why[i];
	m->error[i] = 0;
}

/* Returns the module's handle, or null. A constructor needs the handle before the
 * first load has returned it, so it has to ask again. */
static void *load(struct visit *v, struct module *m)
{
	uintptr_t loader = 0;
	v->epoch = GET(&m->epoch);
	int outermost = SWAP(&m->loader, &loader, v->thread) || (loader != v->thread && !v->nested);
	if (GET(&m->settled) || (!outermost && GET(&m->handle)))
		return GET(&m->handle);
	void *handle = m->backend.load(m->file);
	const char *why = !handle && v->platform->dlerror ? v->platform->dlerror() : NULL;
	if (is_stale(v, m))
		return load(v, m);
	if (handle) {
		SET(&m->handle, handle);
		__atomic_add_fetch(&m->loads, 1, __ATOMIC_RELAXED);
	} else {
		set_error(m, why ? why : "the library could not be loaded");
		if (outermost)
			SET(&m->handle, NULL);
	}
	if (outermost)
		SET(&m->settled, 1);
	return handle;
}

static int is_function(void *found) { return found != MISSING && found != OWN_STUB; }

/* A shim that has the real library's name may be given itself, and would call itself for ever. */
static void *lookup(struct visit *v, struct module *m, void *handle, const char *name, const char *version)
{
	void *address = m->backend.lookup(handle, name, *version ? version : NULL);
	if (!address && v->platform->dlerror)
		v->platform->dlerror(); /* the program must not find this error as its own */
	if ((char *)address >= __start_tenon_exports1 && (char *)address < __stop_tenon_exports1)
		return OWN_STUB;
	return address ? address : MISSING;
}

/* Returns the function's address, or null. The stub keeps coming here until the
 * constructors are done, so that no other thread can get ahead of them. */
static void *resolve(struct visit *v, struct slot *s)
{
	struct module *m = module_of(s);
	void *handle = load(v, m);
	if (!handle)
		return NULL;
	void *found = GET(&s->found);
	if (!found) {
		found = lookup(v, m, handle, s->name, version_of(s));
		if (is_stale(v, m))
			return resolve(v, s);
		SET(&s->found, found);
	}
	if (!is_function(found))
		return NULL;
	if (GET(&m->settled))
		SET(&s->target, found);
	return found;
}

static __attribute__((noreturn)) void die(const struct platform *p, struct slot *s, const char *reason)
{
	const char *version = version_of(s);
	const char *parts[] = {"cannot call ", s->name, *version ? "@" : "", version, " in ", module_of(s)->file, ": ", reason, "\n"};
	for (size_t i = 0; p->write && i < sizeof parts / sizeof *parts; i++)
		p->write(2, parts[i], length(parts[i]));
	if (p->abort)
		p->abort();
	__builtin_trap();
}

static const char *why_unbound(struct slot *s)
{
	if (!GET(&module_of(s)->handle))
		return module_of(s)->error;
	if (GET(&s->found) == OWN_STUB)
		return "that is the stub itself; load the real library by its path";
	return "the library has no such function";
}

/* The handler runs without the lock, since it may throw or never return. */
static void *substitute(struct visit *v, struct slot *s)
{
	void *unbound = tenon_stubs1_enter, *target = GET(&s->target);
	if (target != unbound)
		return target;
	struct module *m = module_of(s);
	const char *reason = why_unbound(s);
	unlock(v);
	handler_t *ask = GET(&handler);
	if (!ask || !(target = ask(m->file, s->name, reason)))
		die(v->platform, s, reason);
	return is_stale(v, m) || SWAP(&s->target, &unbound, target) ? target : unbound;
}

/* Returns where a call that came to tenon_stubs1_enter goes on. */
SHARED void *tenon_stubs1_bind(struct slot *s)
{
	struct visit v;
	begin(&v, module_of(s));
	void *target = resolve(&v, s);
	if (!target)
		target = substitute(&v, s);
	end(&v);
	return target;
}

SHARED const char *tenon_stubs1_open(struct module *m)
{
	struct visit v;
	begin(&v, m);
	void *handle = load(&v, m);
	end(&v);
	return handle ? NULL : m->error;
}

static int has(struct visit *v, struct module *m, const char *name)
{
	EACH_SLOT(s)
		if (module_of(s) == m && equal(s->name, name))
			return resolve(v, s) != NULL;
	void *handle = load(v, m);
	return handle && is_function(lookup(v, m, handle, name, ""));
}

SHARED int tenon_stubs1_has(struct module *m, const char *name)
{
	struct visit v;
	begin(&v, m);
	int answer = has(&v, m, name);
	end(&v);
	return answer;
}

SHARED int tenon_stubs1_bind_all(struct module *m)
{
	struct visit v;
	int missing = 0;
	begin(&v, m);
	EACH_SLOT(s)
		missing += module_of(s) == m && !resolve(&v, s);
	end(&v);
	return missing;
}

/* Sends each stub back to the resolver, which then finds this handle or, if it is not settled, loads. */
static void start_over(struct module *m, void *handle, int settled)
{
	SET(&m->epoch, m->epoch + 1);
	SET(&m->handle, handle);
	SET(&m->settled, settled);
	SET(&m->loader, 0);
	SET(&m->loads, 0);
	EACH_SLOT(s)
		if (module_of(s) == m) {
			SET(&s->found, NULL);
			SET(&s->target, tenon_stubs1_enter);
		}
}

SHARED void tenon_stubs1_set_handle(struct module *m, void *handle)
{
	struct visit v;
	begin(&v, m);
	if (!handle)
		set_error(m, "the program gave a null handle");
	start_over(m, handle, 1);
	end(&v);
}

/* It unloads first, since the library's destructors may call exported stubs. */
SHARED void tenon_stubs1_reset(struct module *m, int (*unload)(void *handle))
{
	struct visit v;
	begin(&v, m);
	v.epoch = GET(&m->epoch);
	void *handle = GET(&m->handle);
	for (unsigned n = __atomic_exchange_n(&m->loads, 0, __ATOMIC_RELAXED); handle && n > 0; n--)
		unload(handle);
	if (!is_stale(&v, m))
		start_over(m, NULL, 0);
	end(&v);
}

SHARED int tenon_stubs1_is_stub(const char *name)
{
	EACH_SLOT(s)
		if (equal(s->name, name))
			return 1;
	return 0;
}

SHARED handler_t *tenon_stubs_set_handler(handler_t *next)
{
	return __atomic_exchange_n(&handler, next, __ATOMIC_ACQ_REL);
}
