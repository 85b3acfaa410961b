/* Compiled by tenon bind. */
static __thread int calls = 1000;
int portable_next(void) { return ++calls; }
int from_the_image(void) { return 2; }
