/* Maps memory and makes calls, as the records on standard input say. It knows nothing
   of calling conventions: the host that it calls was compiled for the real target. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

int main(void)
{
	/* With a size, that many bytes follow. Without, address is called with detail. */
	struct { uint64_t address, size, detail; } r;
	while (fread(&r, sizeof r, 1, stdin)) {
		char *at = (char *)r.address;
		if (!r.size) {
			printf("%d\n", ((int (*)(uint64_t))at)(r.detail));
			fflush(stdout);
			continue;
		}
		if (mmap(at, r.size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != at ||
		    !fread(at, r.size, 1, stdin) || mprotect(at, r.size, r.detail))
			return perror("runner"), 1;
		__builtin___clear_cache(at, at + r.size);
	}
}
