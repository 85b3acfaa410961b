/* A custom back end. */

#include <dlfcn.h>

void *load(const char *file) { return dlopen(file, RTLD_NOW); }
void *lookup(void *handle, const char *name, const char *version) { return version ? 0 : dlsym(handle, name); }
