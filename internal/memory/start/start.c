/* The entry point of a memory image. It has no data, and uses the caller's stack. */

struct step {
	int (*function)(int, char **);
	long argc;
	char **argv;
	long checked; /* a result other than 0 stops the rest */
};

extern const struct step tenon_steps[] __attribute__((visibility("hidden")));

#if defined __x86_64__ || defined __i386__
__attribute__((force_align_arg_pointer))
#endif
int tenon_start(void)
{
	for (const struct step *s = tenon_steps; s->function; s++) {
		int status = s->function(s->argc, s->argv);
		if (s->checked && status != 0)
			return status;
	}
	return 0;
}

/* The host's, if it has one. The name stays in the first argument for a debugger or
 * an exception handler to see. */
void tenon_pending_call(const char *name);

void tenon_halt(void) { __builtin_trap(); }

__attribute__((used, noreturn)) static void call_hook(const char *name)
{
	tenon_pending_call(name);
	__builtin_trap();
}

/* The stub of a pending function leads here, with the address of its slot in a scratch
 * register. The word after the slot points to the function's name. */
__asm__(".text 1\n.balign 4\n.globl tenon_trap\n"
#ifdef __thumb__
	".thumb_func\n"
#endif
	"tenon_trap:\n"
#if defined __x86_64__
	"mov 8(%r11), %rdi; jmp call_hook\n"
#elif defined __i386__
	"sub $8, %esp; push 4(%ecx); call call_hook\n"
#elif defined __aarch64__
	"ldr x0, [x16, #8]; b call_hook\n"
#elif defined __mips__
	"lw $4, 4($24); j call_hook\n"
#elif defined __thumb__
	"mov r0, ip; ldr r0, [r0, #4]; bl call_hook\n"
#elif defined __arm__
	"ldr r0, [ip, #4]; b call_hook\n"
#elif __riscv_xlen == 32
	"lw a0, 4(t1); j call_hook\n"
#elif __riscv_xlen == 64
	"ld a0, 8(t1); j call_hook\n"
#endif
	".text 0");
