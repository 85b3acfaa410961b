/* The handle ties the function to its module, so that it runs at unload. */
extern void *__dso_handle __attribute__((visibility("hidden")));
int __cxa_atexit(void (*)(void), void *, void *);

int atexit(void (*function)(void)) { return __cxa_atexit(function, 0, __dso_handle); }
