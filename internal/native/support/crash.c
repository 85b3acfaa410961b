/* Names the module and function in which a process crashes, ahead of Go's own handler. */
#define _GNU_SOURCE
#include "machine.h"
#include "unwind.h"
#include "watch.h"

#include <sys/syscall.h>

/* A program may have a sigaction of its own. */
int __sigaction(int, const struct sigaction *, struct sigaction *);

/* Go's memory, or a program's. Without variables of its own, this code needs no writable page. */
extern struct watch tenon_watch __attribute__((visibility("default")));
static struct watch *const watch = &tenon_watch;

struct line {
	char text[1024];
	size_t length;
};

static void put(struct line *line, const char *text, size_t most)
{
	for (; most && *text && line->length < sizeof line->text - 1; most--, text++)
		line->text[line->length++] = *text >= ' ' && *text <= '~' ? *text : '?';
}

static void put_hex(struct line *line, uintptr_t n)
{
	put(line, "0x", 2);
	int shift = 0;
	while (n >> shift > 15)
		shift += 4;
	for (; shift >= 0; shift -= 4)
		put(line, &"0123456789abcdef"[n >> shift & 15], 1);
}

static const struct module *module_at(uintptr_t address)
{
	const struct module *m = watch->list.next;
	while (m && address - m->start >= m->size)
		m = m->next;
	return m;
}

struct function {
	uintptr_t address;
	const char *name;
	size_t length; /* at most */
};

/* A label in assembly code has no size, and counts up to the next symbol. */
static struct function function_at(const struct module *m, uintptr_t pc)
{
	struct function best = {m->start, 0, 0};
	for (intptr_t i = 0; i < m->count; i++) {
		struct function f;
		uintptr_t size;
		if (m->symbols) {
			const ElfW(Sym) *s = m->symbols + i;
			f = (struct function){m->bias + s->st_value, m->names + s->st_name, -1};
			if (!(size = s->st_size) || s->st_shndx == SHN_UNDEF || ELF32_ST_TYPE(s->st_info) != STT_FUNC)
				continue;
		} else {
			const struct entry *e = m->entries + i;
			uint32_t start = i ? e[-1].end : 0;
			f = (struct function){e->address, m->records + start + 1, e->end - start - 1};
			if (size = e->size, m->records[start] >> 4 != 0)
				continue;
		}
		if (f.address <= pc && (size == 0 || pc - f.address < size) && (!best.name || f.address > best.address))
			best = f;
	}
	return best;
}

/* Demangling allocates, which is safe only if the crash was not in the C library. */
static void put_place(struct line *line, const struct module *m, uintptr_t pc, int may_allocate)
{
	struct function f = function_at(m, pc);
	if (f.name) {
		size_t start = line->length;
		put(line, f.name, f.length);
		line->text[line->length] = 0;
		char *plain = 0;
		if (may_allocate && watch->demangle && line->text[start] == '_' && line->length - start < 200)
			plain = watch->demangle(line->text + start, 0, 0, 0);
		if (plain) {
			line->length = start;
			put(line, plain, -1);
		}
	}
	put(line, "+", 1);
	put_hex(line, pc - f.address);
	put(line, " in ", -1);
	put(line, m->name, -1);
}

/* Returns where loaded code made the call that has led to the context, or 0. */
static uintptr_t nearest_caller(const ucontext_t *context)
{
	struct frame f = {.pc = PC(context)};
	for (int i = 0; i < DWARF_REGISTERS; i++)
		f.registers[i] = DWARF_REGISTER(context, i);
	for (int depth = 0; depth < 256 && step_out(&f, f.pc - (depth > 0)); depth++) {
		if (module_at(f.pc - 1))
			return f.pc - 1;
	}
	return 0;
}

static void report(int signal, const siginfo_t *info, ucontext_t *context)
{
	int sent = info->si_code <= 0;
	if (sent && (signal != SIGABRT || info->si_pid != system_call(SYS_getpid, 0, 0)))
		return;
	uintptr_t pc = PC(context);
	const struct module *m = module_at(pc);
	int in_callee = !m;
	/* A jump to nowhere leaves the caller in plain sight. While Go lives, any but one to 0
	 * may be a fault that it recovers from. */
	if (!m && !sent && (uintptr_t)info->si_addr == pc && (watch->fatal || pc == 0))
		m = module_at(pc = RETURN_ADDRESS(context) - 1);
	if (!m)
		m = module_at(pc = nearest_caller(context));
	if (!m)
		return;
	struct line line;
	line.length = 0;
	put(&line, "tenon: ", -1);
	put(&line, signal == SIGSEGV ? "segmentation fault" : signal == SIGBUS ? "bus error" :
		   signal == SIGFPE ? "arithmetic fault" : signal == SIGILL ? "illegal instruction" :
		   signal == SIGABRT ? "abort" : "trap", -1);
	put(&line, in_callee ? " in a call from " : " at ", -1);
	put_place(&line, m, pc, !in_callee);
	if (signal == SIGSEGV || signal == SIGBUS) {
		put(&line, ", address ", -1);
		put_hex(&line, (uintptr_t)info->si_addr);
	}
	line.text[line.length++] = '\n';
	system_call3(SYS_write, 2, (long)line.text, line.length);
}

/* GCC calls a nested function through a few instructions that it writes on the stack.
 * The stack stays non-executable, and this does what they would have done. */
static int run_trampoline(const siginfo_t *info, ucontext_t *context)
{
	const unsigned char *code = (const unsigned char *)PC(context);
	if (info->si_code != SEGV_ACCERR || info->si_addr != code || (uintptr_t)code - SP(context) > 1 << 30)
		return 0;
	uint64_t function = 0, chain = 0;
#if defined __x86_64__
	if (code[0] == 0xf3) /* endbr64 */
		code += 4;
	int wide = code[0] == 0x49; /* mov $function, %r11; movabs $chain, %r10 */
	if (code[1] != 0xbb || code[wide ? 11 : 7] != 0xba)
		return 0;
	function = wide ? *(const uint64_t *)(code + 2) : *(const uint32_t *)(code + 2);
	chain = *(const uint64_t *)(code + (wide ? 12 : 8));
#define CHAIN uc_mcontext.gregs[REG_R10]
#elif defined __aarch64__
	const uint32_t *words = (const uint32_t *)code;
	words += words[0] == 0xd503245f; /* bti c */
	if ((words[0] & 0xff00001f) != 0x58000011 || (words[1] & 0xff00001f) != 0x58000012) /* ldr x17; ldr x18 */
		return 0;
	function = *(const uint64_t *)(words + (words[0] >> 5 & 15));
	chain = *(const uint64_t *)(words + 1 + (words[1] >> 5 & 15));
#define CHAIN uc_mcontext.regs[18]
#else
	if (code[0] != 0xb9 || code[5] != 0xe9) /* mov $chain, %ecx; jmp function */
		return 0;
	function = (uintptr_t)code + 10 + *(const uint32_t *)(code + 6);
	chain = *(const uint32_t *)(code + 1);
#define CHAIN uc_mcontext.gregs[REG_ECX]
#endif
	if (!module_at(function))
		return 0;
	PC(context) = function;
	context->CHAIN = chain;
	return 1;
}

static void handle(int signal, siginfo_t *info, void *context)
{
	if (signal == SIGSEGV && run_trampoline(info, context))
		return;
	report(signal, info, context);
	if (!watch->fatal && watch->previous[signal]) {
		watch->previous[signal](signal, info, context);
		return;
	}
	static const struct sigaction die = {.sa_handler = SIG_DFL};
	__sigaction(signal, &die, 0);
	/* It arrives as this returns, so a core dump shows the fault. */
	system_call(SYS_tkill, system_call(SYS_gettid, 0, 0), signal);
}

void tenon_watch_crashes(void)
{
	static const unsigned char faults[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV};
	struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART}, old;
	action.sa_mask.__val[0] = -1; /* those that have names */
	for (size_t i = 0; i < sizeof faults; i++) {
		/* In this order, since another thread may fault in between. */
		if (__sigaction(faults[i], 0, &old) == 0 && old.sa_flags & SA_SIGINFO)
			watch->previous[faults[i]] = old.sa_sigaction;
		__sigaction(faults[i], &action, 0);
	}
}
