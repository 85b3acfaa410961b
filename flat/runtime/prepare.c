/* Binds a flat image on its first call, and rearranges the entry's arguments.
   It runs before any address has been filled in, so it holds none, and it calls
   nothing that the plugin could replace. start.go writes the tables. */
#include <stdint.h>

#include "frame.h"

#pragma GCC visibility push(hidden)

typedef void *resolver(uint64_t hash, void *cookie);
typedef uintptr_t __attribute__((aligned(1), may_alias)) unaligned;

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

#if defined BOARD && defined __aarch64__
/* With the address hidden from it, the compiler works it out once and not for each field. */
__attribute__((const, always_inline)) static inline __typeof__(&__tenon_tables) tables(void)
{
	void *address = &__tenon_tables;
	__asm__("" : "+r"(address));
	return address;
}
#define T (*tables())
#else
#define T __tenon_tables
#endif
#define ROWS(table) ((void *)(__tenon_start + T.table.offset))

static void *argument(const char *frame, uint32_t offset)
{
	return offset == NONE ? 0 : *(void *const *)(frame + offset);
}

static void add(char *word, uintptr_t v)
{
#ifdef BOARD
	/* The word need not be aligned, and this is the shortest way that allows for it. */
	for (unsigned i = 0, sum = 0; i < sizeof v; i++, v >>= 8)
		word[i] = sum = (sum >> 8) + (unsigned char)word[i] + (unsigned char)v;
#else
	*(unaligned *)word += v;
#endif
}

/* Changes nothing that the plugin sees unless it succeeds, so it can be retried. */
static int bind(resolver *resolve, void *cookie)
{
	struct import *imports = ROWS(imports);
	for (struct import *i = imports; i < imports + T.imports.count; i++) {
		i->address = resolve ? (uintptr_t)resolve(i->hash, cookie) : 0;
		if (!i->address && !(uintptr_t)i->weak)
			return 0;
	}
	const struct fixup *fixups = ROWS(fixups);
	for (const struct fixup *f = fixups; f < fixups + T.fixups.count; f++)
		add(__tenon_start + f->offset, f->import == NONE ? (uintptr_t)__tenon_start : imports[f->import].address);
	const uint32_t *constructors = ROWS(constructors);
	for (uint32_t i = 0; i < T.constructors.count; i++)
		((void (*)(void))(__tenon_start + constructors[i]))();
	return 1;
}

static int bind_once(const char *frame)
{
#ifdef BOARD
	/* There may be no atomic instructions, and waiting in an interrupt would never end. */
	if (T.state == UNBOUND) {
		*(volatile uint32_t *)&T.state = BINDING;
		T.state = bind((resolver *)argument(frame, T.resolver), argument(frame, T.cookie)) ? BOUND : UNBOUND;
	}
	return T.state == BOUND;
#else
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
#endif
}

static void fail(char *frame)
{
	unsigned char *result = argument(frame, T.result);
	for (uintptr_t i = 0; i < (uintptr_t)T.result_size; i++)
		result[i] = i ? 0xff : 0xfe;
	intptr_t *integers = (intptr_t *)(frame + INTEGERS);
	integers[0] = result ? (intptr_t)result : (intptr_t)T.failure;
	integers[1] = sizeof *integers == 4 ? (intptr_t)(T.failure >> 32) : -1;
#if !defined FLOAT_SIZE || FLOAT_SIZE
	uint64_t *vector = (uint64_t *)(frame + VECTORS);
	vector[0] = T.failure_vector;
	vector[1] = UINT64_MAX;
#endif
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
#ifdef BOARD
		for (unsigned i = 0; i < m->size; i += 4)
			*(uint32_t *)(to + i) = *(const uint32_t *)(from + i);
#else
		unsigned i = 0;
		for (; i + 8 <= m->size; i += 8)
			*(unaligned *)(to + i) = *(const unaligned *)(from + i);
		for (; i < m->size; i++)
			to[i] = from[i];
		for (; m->widen && i < 8; i++)
			to[i] = m->widen == SIGNED && to[i - 1] & 0x80 ? -1 : 0;
#endif
	}
	return T.action;
}
