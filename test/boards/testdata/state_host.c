#include "host.h"

#include "first.h"
#include "second.h"

int main(void)
{
	for (int turn = 0; turn < 4; turn++) {
		int (*entry)(void *, void *, int, int, int, int) = turn < 2 ? LOAD(first, turn % 2) : LOAD(second, turn % 2);
		for (int call = 0; call < 4; call++) {
			print_number(entry(resolve, call ? print : 0, 1, 2, 3, 4));
			print(" ");
		}
		print("\n");
	}
}
