/*
 * The code that tenon adds to a bound arm64 module. Each section is one piece, copied
 * by itself and entered at its start, so none may refer to another's labels.
 */

#define FIELD		65	/* the size of each string in struct new_utsname */
#define RELEASE		(2 * FIELD)
#define MODULE_NAME	24	/* in struct module */
#define ENOEXEC		8

	.arch	armv8.5-a	/* for bti, paciasp and autiasp, which older processors ignore */

/*
 * Takes the place of the module's init function. The struct new_utsname is first in
 * init_uts_ns on most kernels, but older and randomised layouts have it further on.
 */
	.section .guard, "ax"
	bti	c
	adrp	x4, init_uts_ns + RELEASE
	add	x4, x4, :lo12:init_uts_ns + RELEASE
	add	x5, x4, 128
	adr	x2, .Lbuild
.Lstart:
	mov	x6, 0
.Lcompare:
	ldrb	w7, [x4, x6]
	ldrb	w8, [x2, x6]
	cmp	w7, w8
	b.ne	.Lnext
	add	x6, x6, 1
	cmp	x6, 2 * FIELD
	b.lo	.Lcompare
	b	target
.Lnext:
	add	x4, x4, 4
	cmp	x4, x5
	b.lo	.Lstart

	paciasp
	stp	x29, x30, [sp, -16]!
	mov	x29, sp
	adr	x0, .Lmessage
	adrp	x1, __this_module + MODULE_NAME
	add	x1, x1, :lo12:__this_module + MODULE_NAME
	add	x3, x2, FIELD
	bl	printk
	mov	w0, -ENOEXEC
	ldp	x29, x30, [sp], 16
	autiasp
	ret
.Lmessage:
	.asciz	"\0013%s: bound to the addresses of Linux %s %s; run tenon kmod relink\n"
	.balign	4, 0
	.zero	2	/* so that no padding follows */
.Lbuild:	/* the release and the version, which tenon fills in; they must come last */
	.zero	2 * FIELD

/* The init and exit function of a module that has none. */
	.section .nothing, "ax"
	bti	c
	mov	w0, 0
	ret
