/* A stand-in for FreeBSD's kernel. Linux leaves the carry flag and the second result
 * register as it finds them, so the caller can set what FreeBSD would. Both stubs are
 * given the number of getpid. */

#include <stdio.h>
#include <unistd.h>

static int error;
int *__error(void) { return &error; }

long call_with(long carry, void *function, void *argument);
#ifdef __x86_64__
__asm__(".text; call_with: mov %rdi, %rax; mov %rdx, %rdi; mov $9, %edx; bt $0, %eax; jmp *%rsi");
#else
__asm__(".text; call_with: mov x16, x1; cmp x0, 1; br x16");
#endif
long plain(void);

int main(void)
{
	printf("%d", call_with(0, plain, NULL) == getpid() && error == 0);
	printf("%d", call_with(1, plain, NULL) == -1 && error == getpid());
#ifdef __x86_64__
	int ends[2] = {0};
	printf("%d", call_with(1, pipe, ends) == -1 && ends[0] == 0);
	printf("%d", call_with(0, pipe, ends) == 0 && ends[0] == getpid() && ends[1] == 9);
#endif
}
