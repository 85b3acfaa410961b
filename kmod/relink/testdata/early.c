/*
 * Is never loaded. The kernel could reach each early_ symbol in spite of the guard, and
 * no late_ one. The test makes up their addresses.
 */
#include <linux/jump_label.h>
#include <linux/module.h>
#include <linux/srcu.h>
#include <linux/static_call.h>
#include <linux/trace_events.h>
#include <linux/tracepoint.h>
#include <asm/alternative.h>
#include <asm/asm.h>
#include <asm/cpufeature.h>

#define READER(name) \
	extern int name; \
	static noinline int read_##name(void) { return READ_ONCE(name); }
#define TABLE(table, name, target) static const void *name __used __section(table) = target
#define SETTER(name) \
	static int name(const char *, const struct kernel_param *); \
	module_param_call(name, name, NULL, NULL, 0); \
	static int name(const char *value, const struct kernel_param *parameter)

/* Parameters of the kernel's types. */
extern char early_string[], early_charp[], early_charp_element[], late_neighbour[];
extern int early_int, early_array[2], early_count, late_number;
module_param(early_int, int, 0);
module_param_string(string, early_string, 8, 0);
module_param_array(early_array, int, NULL, 0);
static int numbers[2];
module_param_array(numbers, int, &early_count, 0);
static char *charp = early_charp;
module_param(charp, charp, 0444);
static char *charps[2] = { "own", early_charp_element };
module_param_array(charps, charp, NULL, 0444);
static unsigned long number = (unsigned long)&late_number;
module_param(number, ulong, 0444);

static struct {
	char buffer[8], *text, *texts[2];
	int numbers[2];
	char *neighbour;
} settings = { .text = "own", .neighbour = late_neighbour };
module_param_string(own_string, settings.buffer, 8, 0644);
module_param_named(own_text, settings.text, charp, 0644);
module_param_array_named(own_texts, settings.texts, charp, NULL, 0644);
module_param_array_named(own_numbers, settings.numbers, int, NULL, 0644);

/* A type of the kernel's that only shares the prefix. */
extern const struct kernel_param_ops param_ops_dyndbg_classes;
extern unsigned long early_other_type;
static struct ddebug_class_param classes = { .bits = &early_other_type };
module_param_cb(classes, &param_ops_dyndbg_classes, &classes, 0);

/* Parameters of the module's own types. */
READER(early_show)
READER(early_free)
READER(early_element_type)
static int show(char *buffer, const struct kernel_param *parameter) { return read_early_show(); }
static void release(void *argument) { *(int *)argument = read_early_free(); }
static const struct kernel_param_ops own_ops = { .get = show, .free = release };
module_param_cb(own, &own_ops, numbers, 0444);
static int set_element(const char *value, const struct kernel_param *parameter) { return read_early_element_type(); }
static const struct kernel_param_ops param_ops_element = { .set = set_element };
#define param_check_element param_check_int
static int elements[2];
module_param_array(elements, element, NULL, 0);

/* Branches that only a table tells of. */
#define ELSEWHERE(name) \
	".pushsection .text." #name ", \"ax\"\n2: movl " #name "(%%rip), %%eax\njmp 3f\n.popsection\n3:\n"

SETTER(by_jump_label)
{
	static DEFINE_STATIC_KEY_FALSE(key);

	asm volatile("1: .byte 0x0f, 0x1f, 0x44, 0, 0\n" ELSEWHERE(early_jump_target)
		     ".pushsection __jump_table, \"aw\"\n.balign 8\n.long 1b - ., 2b - .\n.quad %c0 - .\n.popsection"
		     : : "i"(&key) : "eax");
	return 0;
}

SETTER(by_exception)
{
	asm volatile("1: movl (%0), %%eax\n" ELSEWHERE(early_fixup) _ASM_EXTABLE(1b, 2b) : : "r"(value) : "eax");
	return 0;
}

SETTER(by_alternative)
{
	asm volatile(ALTERNATIVE("", "movl early_replacement(%%rip), %%eax", X86_FEATURE_XMM2) : : : "eax");
	return static_cpu_has(X86_FEATURE_AVX) ? -EINVAL : 0;
}

READER(early_static_call)
DEFINE_STATIC_CALL(early_call, read_early_static_call);
SETTER(by_static_call) { return static_call(early_call)(); }

/* Tracing. */
READER(early_register)
READER(early_unregister)
static void unregister(void) { numbers[0] = read_early_unregister(); }
static struct tracepoint point __used __section("__tracepoints") = {
	.regfunc = read_early_register, .unregfunc = unregister,
};

READER(early_event)
static int event_init(struct trace_event_call *call) { return read_early_event(); }
static struct trace_event_class event_class __refdata = { .raw_init = event_init };
static struct trace_event_call event = { .class = &event_class };
TABLE("_ftrace_events", events, &event);

extern char early_eval[];
static struct trace_eval_map eval = { .system = early_eval };
TABLE("_ftrace_eval_map", evals, &eval);

READER(early_bpf)
TABLE("__bpf_raw_tp_map", raw, read_early_bpf);

/* Other tables. */
extern struct srcu_data early_srcu;
static struct srcu_struct srcu = { .sda = &early_srcu };
TABLE("___srcu_struct_ptrs", srcus, &srcu);

extern char early_index[], early_debug_class[], early_debug_format[];
static const struct __packed {
	const char *format, *function, *file;
	unsigned int line;
	const char *level, *prefix;
} printk_entry = { .prefix = early_index };
TABLE(".printk_index", printk_entries, &printk_entry);
static const char *class_names[] = { early_debug_class };
TABLE("__dyndbg_classes", debug_classes, class_names);
TABLE("__dyndbg", debug_format, early_debug_format);

READER(early_kunit)
static int (*suite[])(void) = { read_early_kunit };
TABLE(".kunit_test_suites", suites, suite);
READER(early_constructor)
TABLE(".init_array", constructors, read_early_constructor);
READER(early_unknown)
TABLE("__table_of_the_future", unknown, read_early_unknown);
READER(early_this_module)
TABLE(".gnu.linkonce.this_module", module_field, read_early_this_module);

extern int early_blacklist, early_injection;
TABLE("_kprobe_blacklist", blacklisted, &early_blacklist);
TABLE("_error_injection_whitelist", injected, &early_injection);
READER(late_listed)
TABLE("_kprobe_blacklist", own_blacklisted, read_late_listed);
TABLE("_error_injection_whitelist", own_injected, read_late_listed);

DECLARE_STATIC_KEY_FALSE(early_key);
READER(late_static_call)
DEFINE_STATIC_CALL(late_call, read_late_static_call);
extern int late_init, late_exit;

static int __init start(void)
{
	asm volatile(ALTERNATIVE("", "movl late_replacement(%%rip), %%eax", X86_FEATURE_XMM2) : : : "eax");
	asm volatile(ALTERNATIVE(".byte 0xff, 0x15\n.long early_call_slot - . - 4", "", X86_FEATURE_XMM2) : : : "memory");
	if (static_branch_unlikely(&early_key) || static_cpu_has(X86_FEATURE_AVX))
		return static_call(late_call)();
	return late_init;
}

static void __exit stop(void)
{
	numbers[0] = late_exit;
}

module_init(start);
module_exit(stop);
MODULE_LICENSE("GPL");
