/* Prints a checksum of each operation's results: on a board a plugin's, and elsewhere the processor's. */
#ifdef NATIVE
#include <stdio.h>

#include "arithmetic.c"
#define LOAD(image, second) dyncode_entry
#define print(text) fputs(text, stdout)
#define print_number(n) printf("%ld", (long)(n))
#else
#include "host.h"

#include "plugin.h"
#endif

#ifndef ROUNDS
#define ROUNDS 1000
#endif
enum { OPERATIONS = 48 };

static uint64_t next(void)
{
	static uint64_t state = 20;
	state ^= state << 13, state ^= state >> 7, state ^= state << 17;
	return state;
}

/* Random bits seldom tie, cancel or underflow, so most operands are made to. */
static uint64_t operand(uint64_t other)
{
	static const uint16_t doubles[] = {0, 0, 1, 2, 52, 0x369, 0x380, 0x3fe, 0x3ff, 0x41d, 0x41e, 0x43d, 0x43e, 0x47e, 0x7fe, 0x7ff};
	static const uint8_t floats[] = {0, 0, 1, 2, 23, 64, 126, 127, 128, 157, 158, 189, 190, 253, 254, 255};
	uint64_t bits = next(), choice = next();
	if (choice & 1)
		bits = choice & 2 ? bits >> (choice >> 8 & 63) : bits << (choice >> 8 & 63);
	switch (choice >> 2 & 7) {
	case 0: return bits;
	case 1: return -bits;
	case 2: return other ^ (bits & 0x8000000080000003);
	case 3: return other + ((choice >> 16 & 63) << 52) + ((choice >> 24 & 31) << 23) + (bits & 0xfffff);
	case 4: bits = choice & 2 ? 0 : ~(bits & 3);
	}
	bits = (bits & ~(0x7ffull << 52)) | (uint64_t)doubles[choice >> 16 & 15] << 52;
	return choice >> 20 & 1 ? bits : (bits & ~(0xffull << 23)) | (uint64_t)floats[choice >> 24 & 15] << 23;
}

int main(void)
{
	for (int second = 0; second < 2; second++) {
		uint64_t (*entry)(int, uint64_t, uint64_t) = LOAD(plugin, second);
		for (int operation = 0; operation < OPERATIONS; operation++) {
			uint64_t sum = 0;
			for (int i = 0; i < ROUNDS; i++) {
				uint64_t a = operand(0), b = operand(a);
				sum = (sum ^ sum >> 29 ^ entry(operation, a, b)) * 0x9e3779b97f4a7c15;
			}
			print_number(sum >> 40);
			print(operation % 8 == 7 ? "\n" : " ");
		}
	}
}
