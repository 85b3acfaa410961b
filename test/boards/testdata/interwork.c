/* Compiled once for each instruction set. Each half calls the other, and jumps to it. */
#ifdef THUMB
#define OWN(name) thumb_##name
#define OTHER(name) a32_##name
#else
#define OWN(name) a32_##name
#define OTHER(name) thumb_##name
#endif

int OTHER(call)(int), OTHER(jump)(int);
__attribute__((weak)) void absent(void);

int OWN(call)(int n) { return n ? OTHER(call)(n - 1) + OTHER(jump)(n) : 0; }
int OWN(jump)(int n) { return n > 100 ? n : OTHER(jump)(2 * n); }

#ifndef THUMB
__attribute__((noinline, target("thumb"), section(".text.near"))) static int near(int n) { return n + thumb_jump(n); }
__attribute__((noinline)) int to_static(int n) { return near(n); }

int main(void)
{
	absent(); /* which on Arm does nothing */
	return thumb_call(4) != 3 * 128 + 192 || to_static(101) != 202;
}
#endif
