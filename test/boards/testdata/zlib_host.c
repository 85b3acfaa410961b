#include "host.h"

#include "plugin.h"

static unsigned char text[50000], heap[512 << 10] __attribute__((aligned(16)));
static size_t used;

static void *allocate(void *unused, unsigned count, unsigned size)
{
	void *block = heap + used;
	used += (count * size + 15) & -16;
	return block;
}

int main(void)
{
	for (unsigned i = 0; i < sizeof text; i++)
		text[i] = i * i / 97 % 23;
	for (int second = 0; second < 2; second++, used = 0) {
		unsigned long (*entry)(void *, void *, unsigned char *, unsigned) = LOAD(plugin, second);
		print_number(entry(resolve, allocate, text, sizeof text) >> 1);
		print("\n");
	}
}
