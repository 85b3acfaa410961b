/* A firmware that takes plugins from its serial port. It has no loader and no C library. */
#include "board.h"

static int readings[] = {21, 22, 24, 27};

static int read_sensor(unsigned n) { return readings[n % 4]; }

/* All that a plugin may use. */
static const struct offer { const char *name; void *address; } offers[] = {
	{"print", print},
	{"print_number", print_number},
	{"read_sensor", read_sensor},
	{0, 0},
};

static uint64_t hash_of(const char *name)
{
	uint64_t hash = 0xcbf29ce484222325;
	while (*name)
		hash = (hash ^ (unsigned char)*name++) * 0x100000001b3;
	return hash;
}

static void *resolve(uint64_t hash, void *cookie)
{
	const struct offer *offer = cookie;
	while (offer->name && hash_of(offer->name) != hash)
		offer++;
	return offer->address;
}

static unsigned long receive_size(void)
{
	unsigned long size = 0;
	for (int c; (c = receive()) != '\n';)
		if (c >= '0' && c <= '9')
			size = 10 * size + c - '0';
	return size;
}

/* A new plugin goes beside the old one, which stays whole until then. */
static unsigned char slots[2][4096] __attribute__((aligned(PLUGIN_ALIGN)));

int main(void)
{
	unsigned long size;
	for (int turn = 0; (size = receive_size()) != 0; turn++) {
		unsigned char *slot = slots[turn % 2];
		if (size > sizeof *slots) {
			print("host: the plugin is too large\n");
			return 1;
		}
		for (unsigned long i = 0; i < size; i++)
			slot[i] = receive();
		synchronise();

		print("host: running a plugin in slot ");
		print_number(turn % 2);
		print("\n");
		int (*entry)(void *resolver, const void *cookie) = (void *)(slot + ENTRY_OFFSET);
		int result = entry(resolve, offers);
		print("host: it returned ");
		print_number(result);
		print("\n");
	}
}
