/* A program that has plugin.c built in, and decides what it may call.

       tenon flat --target x86_64-linux-gnu -o plugin.bin --header plugin.h plugin.c
       cc -o host host.c
       ./host Ada Grace
*/
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "plugin.h"

static int version = 3;

static const struct offer { uint64_t hash; void *address; } offers[] = {
	{PLUGIN_HASH_printf, printf},
	{PLUGIN_HASH_strlen, strlen},
	{PLUGIN_HASH_host_version, &version},
	{0, NULL},
};

static void *resolve(uint64_t hash, void *cookie)
{
	const struct offer *offer = cookie;
	while (offer->address && offer->hash != hash)
		offer++;
	return offer->address;
}

static void *load(void)
{
	char *memory = mmap(NULL, PLUGIN_SIZE + PLUGIN_ALIGN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	memory += -(uintptr_t)memory % PLUGIN_ALIGN;
	memcpy(memory, plugin, PLUGIN_SIZE);
	__builtin___clear_cache(memory, memory + PLUGIN_EXECUTABLE_SIZE);
	if (mprotect(memory, PLUGIN_EXECUTABLE_SIZE, PROT_READ | PROT_EXEC) ||
	    mprotect(memory + PLUGIN_READ_ONLY_OFFSET, PLUGIN_READ_ONLY_SIZE, PROT_READ))
		return NULL;
	return memory;
}

int main(int argc, char **argv)
{
	int (*entry)(void *(*)(uint64_t, void *), const void *, const char *name) = load();
	if (!entry) {
		perror("cannot map the plugin");
		return 1;
	}
	for (int i = 1; i < argc; i++) {
		int length = entry(resolve, offers, argv[i]);
		if (length == -2) {
			fputs("the plugin needs something that this host does not offer\n", stderr);
			return 1;
		}
		printf("The plugin returned %d.\n", length);
	}
}
