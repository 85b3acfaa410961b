package stubs

import "fmt"

const headerStart = `/* Written by tenon stubs. Declarations may repeat, so there is no guard. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

#ifndef TENON_STUBS_HANDLER
#define TENON_STUBS_HANDLER
/* Called for a function that cannot be bound. It returns a substitute, which then
 * takes this call and all later ones, or NULL to have the program abort. */
typedef void *tenon_stubs_handler(const char *library, const char *function, const char *reason);
/* Returns the previous handler. An executable and each shared object have their own. */
tenon_stubs_handler *tenon_stubs_set_handler(tenon_stubs_handler *handler);
#endif
`

const headerModule = `
/* Each of these loads %[1]s if that has not been tried. None calls the handler. */

/* Whether the library could be loaded. */
int tenon_%[1]s_available(void);
/* Why it could not, or NULL. */
const char *tenon_%[1]s_error(void);
/* Whether it has the function of that symbol name. */
int tenon_%[1]s_has(const char *function);
/* Binds each of its stubs that is linked in. Returns how many could not be. */
int tenon_%[1]s_bind_all(void);

/* These two unbind the stubs of %[1]s, and forget its failures and substitutes. */

/* From now on the stubs use this handle, and load nothing. It stays the program's to
 * close. With NULL, the library is not available. Other threads may go on calling. */
void tenon_%[1]s_set_handle(void *handle);
/* Closes the library if the stubs opened it with dlopen. The next call loads it again.
 * If that unloads it, no other thread may be in a call to it or start one meanwhile. */
void tenon_%[1]s_reset(void);
`

const headerEnd = `
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
`

// Header returns a header for C and C++, with which a program asks what is available,
// binds ahead of time, and sets a handler for what is missing.
func (a *Archive) Header() []byte {
	b := []byte(headerStart)
	for _, id := range a.modules {
		b = fmt.Appendf(b, headerModule, id)
	}
	return append(b, headerEnd...)
}
