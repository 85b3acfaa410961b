extern void *__dso_handle __attribute__((visibility("hidden")));
int __cxa_at_quick_exit(void (*)(void), void *);

int at_quick_exit(void (*function)(void)) { return __cxa_at_quick_exit(function, __dso_handle); }
