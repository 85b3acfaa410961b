typedef void handler(void);
extern void *__dso_handle __attribute__((visibility("hidden")));
int __register_atfork(handler *, handler *, handler *, void *);

int pthread_atfork(handler *prepare, handler *parent, handler *child)
{
	return __register_atfork(prepare, parent, child, __dso_handle);
}
