/* Returns how many frames the unwinder finds, each in the right function. */
#include <unwind.h>

#define OWN(name) __attribute__((noipa, section(name)))

static int found;
int main(void), first(void), second(void), third(void);

static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *unused)
{
	int (*const chain[])(void) = {third, second, first, main};
	if (found < 4 && _Unwind_GetIP(context) - ((unsigned)chain[found] & ~1) < 64)
		found++;
	return _URC_NO_REASON;
}

/* A section whose name is an identifier goes after all others. */
OWN("late") int third(void) { return _Unwind_Backtrace(count, 0) + 1; }

OWN(".text.early") int second(void)
{
	volatile char large[70000]; /* whose description needs a table of its own */
	__asm__ volatile("" ::: "r4", "r5", "r6", "r8");
	return large[0] = third();
}

OWN("later") int first(void) { return second() + 1; }

int main(void)
{
	first();
	return found;
}
