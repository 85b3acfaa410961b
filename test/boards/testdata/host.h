/* What the tests' firmwares share. */
#include <stddef.h>

#include "board.h"

#ifdef __ARM_ARCH_6M__
#define ROOM (13 << 10)
#else
#define ROOM (128 << 10)
#endif

static unsigned char room[ROOM] __attribute__((aligned(PLUGIN_ALIGN)));
#undef PLUGIN_ALIGN /* a plugin's header may define it again */

void *memcpy(void *to, const void *from, size_t n)
{
	while (n--)
		((volatile char *)to)[n] = ((const char *)from)[n];
	return to;
}

void *memset(void *to, int byte, size_t n)
{
	while (n--)
		((volatile char *)to)[n] = byte;
	return to;
}

/* Puts a plugin at one of two addresses, and returns its entry. */
static void *load(const unsigned char *image, size_t size, int second)
{
	unsigned char *at = room + second * 3 * __alignof__(room);
	if (at + size > room + sizeof room)
		print("no room\n");
	memset(room, 0xff, sizeof room);
	memcpy(at, image, size);
	synchronise();
	return at + ENTRY_OFFSET;
}

#define LOAD(image, second) load(image, sizeof image, second)

/* The cookie is the one import. The registers for floats have to survive the call. */
static void *resolve(uint64_t hash, void *cookie)
{
#if defined __ARM_PCS_VFP
	__asm__ volatile("vldm sp, {d0-d7}" ::: "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7");
#elif defined __riscv_flen
	__asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7\nfmv.w.x fa\\n, zero\n.endr" ::: "fa0");
#elif defined __aarch64__
	__asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7\nfmov d\\n, xzr\n.endr" ::: "v0");
#endif
	return cookie;
}
