/* Binds a flat image on its first call, and rearranges the entry's arguments.
   It runs before any address has been filled in, so it holds none, and it calls
   nothing that the plugin could replace. start.go writes the tables. */
#include <stdint.h>

#include "frame.h"

#pragma GCC visibility push(hidden)

typedef void *resolver(uint64_t hash, void *cookie);
typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned;

struct table { uint32_t offset, count; };
struct import { uint64_t hash, address, weak; };
/* The word at offset gets an import's address added, or with NONE the image's. */
struct fixup { uint32_t offset, import; };
/* Bytes to copy from the incoming frame to the outgoing one, and how to widen them to a word. */
struct move { uint16_t from, to, size, widen; };
enum { UNSIGNED = 1, SIGNED };

#define NONE UINT32_MAX
enum { UNBOUND, BINDING, BOUND };

struct {
	uint32_t stack_size; /* of the outgoing arguments; the start code reads it */
	uint32_t state;
	uint32_t action;
	/* Offsets in the incoming frame, or NONE. */
	uint32_t resolver, cookie, result;
	uint64_t result_size;
	uint64_t failure, failure_vector; /* -2 in the entry's type, for each kind of register */
	struct table imports, fixups, constructors, moves;
} __tenon_tables __attribute__((section(".data")));

extern char __tenon_start[];

#define T __tenon_tables
#define ROWS(table) ((void *)(__tenon_start + T.table.offset))

static void *argument(const char *frame, uint32_t offset)
{
	return offset == NONE ? 0 : *(void *const *)(frame + offset);
}

/* Changes nothing that the plugin sees unless it succeeds, so it can be retried. */
static int bind(resolver *resolve, void *cookie)
{
	struct import *imports = ROWS(imports);
	for (struct import *i = imports; i < imports + T.imports.count; i++) {
		i->address = resolve ? (uintptr_t)resolve(i->hash, cookie) : 0;
		if (!i->address && !i->weak)
			return 0;
	}
	const struct fixup *fixups = ROWS(fixups);
	for (const struct fixup *f = fixups; f < fixups + T.fixups.count; f++)
		*(unaligned *)(__tenon_start + f->offset) +=
			f->import == NONE ? (uintptr_t)__tenon_start : imports[f->import].address;
	const uint32_t *constructors = ROWS(constructors);
	for (uint32_t i = 0; i < T.constructors.count; i++)
		((void (*)(void))(__tenon_start + constructors[i]))();
	return 1;
}

static int bind_once(const char *frame)
{
	uint32_t state;
	while ((state = __atomic_load_n(&T.state, __ATOMIC_ACQUIRE)) != BOUND) {
		if (state == UNBOUND &&
		    __atomic_compare_exchange_n(&T.state, &state, BINDING, 1, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			int bound = bind((resolver *)argument(frame, T.resolver), argument(frame, T.cookie));
			__atomic_store_n(&T.state, bound ? BOUND : UNBOUND, __ATOMIC_RELEASE);
			return bound;
		}
#ifdef __x86_64__
		__asm__ volatile("pause");
#else
		__asm__ volatile("yield");
#endif
	}
	return 1;
}

static void fail(char *frame)
{
	unsigned char *result = argument(frame, T.result);
	for (uint64_t i = 0; i < T.result_size; i++)
		result[i] = i ? 0xff : 0xfe;
	int64_t *integers = (int64_t *)(frame + INTEGERS);
	integers[0] = result ? (intptr_t)result : (int64_t)T.failure;
	integers[1] = -1;
	uint64_t *vector = (uint64_t *)(frame + VECTORS);
	vector[0] = T.failure_vector;
	vector[1] = UINT64_MAX;
}

int __tenon_prepare(char *in, char *out)
{
	if (!bind_once(in)) {
		fail(in);
		return FAIL;
	}
	const struct move *moves = ROWS(moves);
	for (const struct move *m = moves; m < moves + T.moves.count; m++) {
		const char *from = in + m->from;
		char *to = out + m->to;
		unsigned i = 0;
		for (; i + 8 <= m->size; i += 8)
			*(unaligned *)(to + i) = *(const unaligned *)(from + i);
		for (; i < m->size; i++)
			to[i] = from[i];
		for (; m->widen && i < 8; i++)
			to[i] = m->widen == SIGNED && to[i - 1] & 0x80 ? -1 : 0;
	}
	return T.action;
}
