/* What firstload does with a shared object, with the system's loader: dlopen_load SYMBOL FILE */
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	void *library = dlopen(argv[2], RTLD_NOW);
	if (!library || !dlsym(library, argv[1]))
		return 1;
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}
