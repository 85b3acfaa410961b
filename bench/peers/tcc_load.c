/* What firstload does, with libtcc: tcc_load SYMBOL FILE... */
#include <dlfcn.h>
#include <libtcc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv)
{
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	/* Like tenon, it starts without libm and opens it for the inputs that need it. */
	if (getenv("NEEDS_LIBM") && !dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL))
		return 1;
	TCCState *tcc = tcc_new();
	tcc_set_output_type(tcc, TCC_OUTPUT_MEMORY);
	for (int i = 2; i < argc; i++)
		if (tcc_add_file(tcc, argv[i]) < 0)
			return 1;
	if (tcc_relocate(tcc, TCC_RELOCATE_AUTO) < 0 || !tcc_get_symbol(tcc, argv[1]))
		return 1;
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}
