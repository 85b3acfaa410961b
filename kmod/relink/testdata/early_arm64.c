/* Is early.c for what is particular to arm64. */
#include <linux/jump_label.h>
#include <linux/module.h>
#include <asm/alternative.h>
#include <asm/asm-extable.h>

#define READER(name) \
	extern int name; \
	static noinline __used int read_##name(void) { return READ_ONCE(name); }
#define SETTER(name) \
	static int name(const char *, const struct kernel_param *); \
	module_param_call(name, name, NULL, NULL, 0); \
	static int name(const char *value, const struct kernel_param *parameter)

/* Each way to name a place in the same section, none of which leaves a relocation. */
#define BY(name, instruction) \
	READER(early_##name) \
	SETTER(by_##name) { asm volatile(instruction " read_early_" #name : : : "x0", "x30"); return 0; }
BY(call, "bl")
BY(jump, "b")
BY(condition, "b.eq")
BY(zero, "cbz x0,")
BY(bit, "tbnz x0, 3,")
BY(address, "adr x0,")
BY(literal, "ldr w0,")

#define ELSEWHERE(name) ".pushsection .text." #name ", \"ax\"\n2: adrp x0, " #name "\nb 3f\n.popsection\n3:\n"

SETTER(by_jump_label)
{
	static DEFINE_STATIC_KEY_FALSE(key);

	asm volatile("1: nop\n" ELSEWHERE(early_jump_target)
		     ".pushsection __jump_table, \"aw\"\n.balign 8\n.long 1b - ., 2b - .\n.quad %c0 - .\n.popsection"
		     : : "S"(&key) : "x0");
	return 0;
}

SETTER(by_exception)
{
	asm volatile("1: ldr w0, [%0]\n" ELSEWHERE(early_fixup) _ASM_EXTABLE_UACCESS(1b, 2b) : : "r"(value) : "x0");
	return 0;
}

SETTER(by_alternative)
{
	asm volatile(ALTERNATIVE("nop", "adrp x0, early_replacement", ARM64_ALWAYS_SYSTEM) : : : "x0");
	return 0;
}

/* The compiler gets to the second of these from the address of the first. */
READER(early_neighbour)
static volatile int first __used = 1;
static int (*volatile second)(void) __used = read_early_neighbour;
static volatile int third __used = 1;
SETTER(by_anchor) { return first + second() + third; }

READER(early_callback)
READER(late_function)

static int __init start(void)
{
	asm volatile(ALTERNATIVE_CB("nop", ARM64_ALWAYS_SYSTEM, read_early_callback));
	return 0;
}

int late(void);
int late(void)
{
	asm volatile(ALTERNATIVE("nop", "adrp x0, late_replacement", ARM64_ALWAYS_SYSTEM) : : : "x0");
	return read_late_function();
}

module_init(start);
MODULE_LICENSE("GPL");
