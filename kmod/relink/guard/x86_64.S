/*
 * The code that tenon adds to a bound x86-64 module. Each section is one piece, copied
 * by itself and entered at its start, so none may refer to another's labels.
 */

#define FIELD		65	/* the size of each string in struct new_utsname */
#define RELEASE		(2 * FIELD)
#define MODULE_NAME	24	/* in struct module */
#define ENOEXEC		8

/*
 * Takes the place of the module's init function. The struct new_utsname is first in
 * init_uts_ns on most kernels, but older and randomised layouts have it further on.
 */
	.section .guard, "ax"
	endbr64
	mov	$init_uts_ns + RELEASE, %rdx
	lea	128(%rdx), %r8
.Lcompare:
	mov	%rdx, %rdi
	lea	.Lbuild(%rip), %rsi
	mov	$2 * FIELD, %ecx
	repe cmpsb
	jne	.Lnext
	jmp	target
.Lnext:
	add	$4, %rdx
	cmp	%r8, %rdx
	jb	.Lcompare

	lea	.Lmessage(%rip), %rdi
	mov	$__this_module + MODULE_NAME, %rsi
	lea	.Lbuild(%rip), %rdx
	lea	FIELD(%rdx), %rcx
	xor	%eax, %eax
	call	printk
	mov	$-ENOEXEC, %eax
	ret
	int3
.Lmessage:
	.asciz	"\0013%s: bound to the addresses of Linux %s %s; run tenon kmod relink\n"
.Lbuild:	/* the release and the version, which tenon fills in; they must come last */
	.zero	2 * FIELD

/* The init and exit function of a module that has none. */
	.section .nothing, "ax"
	endbr64
	xor	%eax, %eax
	ret
	int3

/* An address that may be called, for a function whose own may not. */
	.section .landing, "ax"
	endbr64
	jmp	target
	int3
