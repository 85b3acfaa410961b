/* The out-of-line atomics that AArch64 Linux compilers call by default. Each
   ordering gets the strongest one. */
#include "helper.h"

#define ALIAS(name, order) extern __typeof__(name) __aarch64_##name##_##order __attribute__((weak, alias(#name)));
#define ORDERS(name) ALIAS(name, relax) ALIAS(name, acq) ALIAS(name, rel) ALIAS(name, acq_rel) ALIAS(name, sync)

#define UPDATE(name, type, builtin, operand)                    \
	static type name(type v, type *at)                      \
	{                                                       \
		v = builtin(at, operand, __ATOMIC_SEQ_CST);     \
		__atomic_thread_fence(__ATOMIC_SEQ_CST);        \
		return v;                                       \
	}                                                       \
	ORDERS(name)

#define SWAP_IF(size, type)                                                                       \
	static type cas##size(type expected, type v, type *at)                                    \
	{                                                                                         \
		__atomic_compare_exchange_n(at, &expected, v, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
		__atomic_thread_fence(__ATOMIC_SEQ_CST);                                          \
		return expected;                                                                  \
	}                                                                                         \
	ORDERS(cas##size)

#define ATOMICS(size, type)                                \
	SWAP_IF(size, type)                                \
	UPDATE(swp##size, type, __atomic_exchange_n, v)    \
	UPDATE(ldadd##size, type, __atomic_fetch_add, v)   \
	UPDATE(ldclr##size, type, __atomic_fetch_and, ~v)  \
	UPDATE(ldeor##size, type, __atomic_fetch_xor, v)   \
	UPDATE(ldset##size, type, __atomic_fetch_or, v)

ATOMICS(1, uint8_t)
ATOMICS(2, uint16_t)
ATOMICS(4, uint32_t)
ATOMICS(8, uint64_t)
SWAP_IF(16, u128)
