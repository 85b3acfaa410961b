/* System calls that succeed and fail, for comparison with libc's wrappers. */

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(call) do { errno = 77; long result = (long)(call); printf("%s: %ld, errno %d\n", #call, result, errno); } while (0)

int main(int argc, char **argv)
{
	int self = fileno(fopen(argv[0], "r"));
	char magic[3], *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, self, 4096);
	SHOW(page != MAP_FAILED && pread(self, magic, 3, 4096) == 3 && magic[2] == page[2]);
	SHOW(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, self, 1));
	SHOW(lseek(self, 1L << 33, SEEK_SET));
	SHOW(close(-1));
	SHOW(chdir("/no such folder"));
#ifdef __x86_64__
	int status;
	if (vfork() == 0)
		_exit(getpid() > 0 ? 5 : 6);
	wait(&status);
	SHOW(WEXITSTATUS(status));
#endif
}
