/* tryload FILE [PARAMETERS]: loads a module and prints OK or the errno's name. The
   kernel itself unpacks a .ko.xz and the like. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MODULE_INIT_COMPRESSED_FILE = 4 };

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);
	if (fd < 0) {
		perror(argv[1]);
		return 2;
	}
	int flags = strstr(argv[1], ".ko.") ? MODULE_INIT_COMPRESSED_FILE : 0;
	int failed = syscall(SYS_finit_module, fd, argc > 2 ? argv[2] : "", flags) != 0;
	puts(failed ? strerrorname_np(errno) : "OK");
	return failed;
}
