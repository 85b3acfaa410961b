/* The out-of-line atomics that compilers call by default, and only libgcc.a has.
 * Exclusive loads and stores work on every processor, also beside LSE code. */
#include <stdint.h>

#define HELPER __attribute__((weak))

#define UPDATE(name, type, operation, operand, order, fence) \
	HELPER type __aarch64_##name(type value, type *p)    \
	{                                                    \
		type old = operation(p, operand, order);     \
		fence;                                       \
		return old;                                  \
	}

#define ORDER(size, type, suffix, order, on_failure, fence)                          \
	UPDATE(swp##size##suffix, type, __atomic_exchange_n, value, order, fence)    \
	UPDATE(ldadd##size##suffix, type, __atomic_fetch_add, value, order, fence)   \
	UPDATE(ldclr##size##suffix, type, __atomic_fetch_and, ~value, order, fence)  \
	UPDATE(ldeor##size##suffix, type, __atomic_fetch_xor, value, order, fence)   \
	UPDATE(ldset##size##suffix, type, __atomic_fetch_or, value, order, fence)    \
	HELPER type __aarch64_cas##size##suffix(type old, type value, type *p)       \
	{                                                                            \
		__atomic_compare_exchange_n(p, &old, value, 0, order, on_failure);   \
		fence;                                                               \
		return old;                                                          \
	}

#define SIZE(size, type)                                                  \
	ORDER(size, type, _relax, __ATOMIC_RELAXED, __ATOMIC_RELAXED, )   \
	ORDER(size, type, _acq, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE, )     \
	ORDER(size, type, _rel, __ATOMIC_RELEASE, __ATOMIC_RELAXED, )     \
	ORDER(size, type, _acq_rel, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE, ) \
	ORDER(size, type, _sync, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE, __sync_synchronize())

SIZE(1, uint8_t)
SIZE(2, uint16_t)
SIZE(4, uint32_t)
SIZE(8, uint64_t)

/* A pair is read atomically only if it is also stored, so a failure stores it back. */
#define PAIR(suffix)                                                                                    \
	HELPER __int128 __aarch64_cas16##suffix(__int128 expected, __int128 value, __int128 *p)         \
	{                                                                                               \
		return swap_pair(expected, value, p);                                                   \
	}

static __int128 swap_pair(__int128 expected, __int128 value, __int128 *p)
{
	uint64_t low, high;
	uint32_t retry;
	__asm__ volatile("0:	ldaxp	%[low], %[high], %[pair]\n"
			 "	cmp	%[low], %[expected]\n"
			 "	ccmp	%[high], %H[expected], #0, eq\n"
			 "	csel	x16, %[value], %[low], eq\n"
			 "	csel	x17, %H[value], %[high], eq\n"
			 "	stlxp	%w[retry], x16, x17, %[pair]\n"
			 "	cbnz	%w[retry], 0b\n"
			 "	dmb	ish"
			 : [low] "=&r"(low), [high] "=&r"(high), [retry] "=&r"(retry), [pair] "+Q"(*p)
			 : [expected] "r"(expected), [value] "r"(value)
			 : "x16", "x17", "cc", "memory");
	return (unsigned __int128)high << 64 | low;
}

PAIR(_relax)
PAIR(_acq)
PAIR(_rel)
PAIR(_acq_rel)
PAIR(_sync)
