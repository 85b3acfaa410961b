/* All that the firmware needs of a board. */
#include <stdint.h>

void print(const char *text);
void print_number(long n);
unsigned char receive(void);
/* Makes the processor see code that was written as data. */
void synchronise(void);

/* What a function pointer adds to the address of code: on a Cortex-M, the Thumb bit. */
#ifdef __thumb__
#define ENTRY_OFFSET 1
#else
#define ENTRY_OFFSET 0
#endif

/* ADRP counts in units of 4 KiB. */
#ifdef __aarch64__
#define PLUGIN_ALIGN 4096
#else
#define PLUGIN_ALIGN 16
#endif
