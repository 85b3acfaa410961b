/* A kernel that has an image built in, and offers it a fixed table. */
#include <stdint.h>

#include "plugin.h"

#ifdef WINDOWS
#define ABI __attribute__((ms_abi))
#define VA(name) __builtin_ms_va_##name
#else
#define ABI
#define VA(name) __builtin_va_##name
#endif

static void put(char c) { __asm__ volatile("out %0, $0xe9" : : "a"(c)); }

static void put_number(int n)
{
	if (n < 0)
		put('-'), n = -n;
	if (n >= 10)
		put_number(n / 10);
	put('0' + n % 10);
}

static ABI void printk(const char *format, ...)
{
	VA(list) list;
	VA(start)(list, format);
	for (; *format; format++)
		if (*format != '%')
			put(*format);
		else if (*++format == 'd')
			put_number(__builtin_va_arg(list, int));
		else
			for (const char *s = __builtin_va_arg(list, const char *); *s; s++)
				put(*s);
	VA(end)(list);
}

static int ticks;
static struct offer { uint64_t hash; void *address; } offers[] = {{PLUGIN_HASH_ticks, &ticks}, {PLUGIN_HASH_printk, printk}, {0}};

static ABI void *resolve(uint64_t hash, void *table)
{
	struct offer *o = table;
	while (o->address && o->hash != hash)
		o++;
	return o->address;
}

#define PAGES __attribute__((aligned(4096)))
extern uint64_t level4[512];
static uint64_t tables[3][512] PAGES;
static volatile unsigned char frames[PLUGIN_SIZE] PAGES;

/* Maps a fresh copy in the upper half, with each page's own rights. */
static void *load(uint64_t address)
{
	const uint64_t present = 1, writable = 2, no_execute = 1ull << 63;
	level4[address >> 39 & 511] = (uint64_t)tables[0] | present | writable;
	tables[0][address >> 30 & 511] = (uint64_t)tables[1] | present | writable;
	tables[1][address >> 21 & 511] = (uint64_t)tables[2] | present | writable;
	for (uint64_t at = 0; at < PLUGIN_SIZE; at++) {
		frames[at] = plugin[at];
		if (at % 4096 == 0)
			tables[2][(address + at) >> 12 & 511] = (uint64_t)&frames[at] | present |
				(at >= PLUGIN_EXECUTABLE_SIZE ? no_execute : 0) | (at >= PLUGIN_WRITABLE_OFFSET ? writable : 0);
	}
	__asm__ volatile("mov %0, %%cr3" : : "r"(level4) : "memory");
	return (void *)address;
}

static void try_at(uint64_t address)
{
	int (ABI *entry)(void *, void *, int, int, int, int, int, int, int, int) = load(address);
	ticks = 100;
	printk("missing %d\n", entry(resolve, offers + 1, 1, 2, 3, 4, 5, 6, 7, 8));
	for (int call = 0; call < 2; call++)
		printk("result %d\n", entry(resolve, offers, 1, 2, 3, 4, 5, 6, 7, 8));
}

void kernel_main(void)
{
	try_at(0xffffffffc0004000);
	try_at(0xffffc90000120000);
}
