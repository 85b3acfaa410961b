/* gdb's JIT interface, through which it gets the debugging information of a program's
 * objects. It reads the list as the program starts. */
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default"), weak))

EXPORTED struct {
	uint32_t version, action;
	void *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

EXPORTED void __jit_debug_register_code(void) { __asm__ volatile(""); }

void tenon_program_debug(void) {}
