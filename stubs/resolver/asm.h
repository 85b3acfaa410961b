/* What the assembly files share. */

.macro begin name
	.text
	.p2align 4
	.weak \name
	.hidden \name
	.type \name, %function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

	.section .note.GNU-stack, "", %progbits

/* One object without this note would turn the protections off for the whole program. */
	.section .note.gnu.property, "a"
	.p2align 3
	.long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
#ifdef __x86_64__
	.long 0xc0000002, 4, 3, 0 /* IBT and SHSTK */
#else
	.long 0xc0000000, 4, 3, 0 /* BTI and PAC */
#endif
