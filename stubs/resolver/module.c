/* The template of a module, and of the functions that the header declares for it.
 * The generator replaces the names in capitals, and the file name. */

#include "resolver.h"

HIDDEN const struct platform *PLATFORM(void);
void *LOAD(const char *), *LOOKUP(void *, const char *, const char *);
int UNLOAD(void *);

static const char file[] __attribute__((section(".rodata.tenon"))) = "";

SHARED struct module MODULE = {.backend = {PLATFORM, LOAD, LOOKUP}, .file = file};

SHARED int AVAILABLE(void) { return !tenon_stubs1_open(&MODULE); }
SHARED const char *ERROR(void) { return tenon_stubs1_open(&MODULE); }
SHARED int HAS(const char *name) { return tenon_stubs1_has(&MODULE, name); }
SHARED int BIND_ALL(void) { return tenon_stubs1_bind_all(&MODULE); }
SHARED void SET_HANDLE(void *handle) { tenon_stubs1_set_handle(&MODULE, handle); }
SHARED void RESET(void) { tenon_stubs1_reset(&MODULE, UNLOAD); }
