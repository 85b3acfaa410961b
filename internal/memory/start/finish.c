/* More of an image's own code: its second entry, and the step that fills its RAM. */

extern void (*const tenon_finalisers[])(void) __attribute__((visibility("hidden")));

#if defined __x86_64__ || defined __i386__
__attribute__((force_align_arg_pointer))
#endif
int tenon_finish(void)
{
	for (void (*const *f)(void) = tenon_finalisers; *f; f++)
		(*f)();
	return 0;
}

struct copy {
	volatile char *to; /* or the compiler would call memcpy */
	const char *from;
	unsigned long filled, size; /* zeros follow what is filled */
};

int tenon_copy(int count, const struct copy *c)
{
	for (; count > 0; count--, c++)
		for (unsigned long i = 0; i < c->size; i++)
			c->to[i] = i < c->filled ? c->from[i] : 0;
	return 0;
}
