/* The platform of a program that loads for itself. It may have no C library, so
 * nothing here is required. */

#include "resolver.h"

#pragma weak __errno_location
#pragma weak __error
#pragma weak pthread_self
#pragma weak usleep
#pragma weak write
#pragma weak abort
void __errno_location(void), __error(void), pthread_self(void), usleep(void), write(void), abort(void);

#define FIND(function) (LINKED(function) ?: ask ? ask(#function) : NULL)

static void fill(struct platform *p, void *(*ask)(const char *name))
{
	SET(&p->errno_location, LINKED(__errno_location) ?: FIND(__error));
	int saved_errno = p->errno_location ? *p->errno_location() : 0;
	p->pthread_self = FIND(pthread_self);
	p->usleep = FIND(usleep);
	p->write = FIND(write);
	p->abort = LINKED(abort);
	if (p->errno_location)
		*p->errno_location() = saved_errno;
}

SHARED const struct platform *tenon_stubs1_survey(struct platform *p, void *(*ask)(const char *name))
{
	unsigned empty = EMPTY;
	if (SWAP(&p->patience_seconds, &empty, FILLING)) {
		fill(p, ask);
		SET(&p->patience_seconds, PATIENCE_SECONDS);
	}
	while (GET(&p->patience_seconds) == FILLING)
		relax();
	return p;
}

SHARED const struct platform *tenon_stubs1_custom_platform(void)
{
	static struct platform platform;
	return tenon_stubs1_survey(&platform, NULL);
}

/* What the program has loaded, the program unloads. */
SHARED int tenon_stubs1_keep_loaded(void *handle)
{
	(void)handle;
	return 0;
}
