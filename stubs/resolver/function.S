/* The template of a function: a stub and its struct slot. The stub leaves the
 * slot's address in a register that the psABI sets aside for linkers' stubs. */

#include "asm.h"

begin FUNCTION
#ifdef __x86_64__
	endbr64
	lea .Lslot(%rip), %r11
	jmp *(%r11)
	int3
#else
	bti c
	adrp x16, .Lslot
	add x16, x16, :lo12:.Lslot
	ldar x17, [x16] /* to see all that the binding thread's constructors wrote */
	br x17
#endif
end FUNCTION

	.hidden tenon_stubs1_enter, MODULE
	.section tenon_slots1, "aw"
	.p2align 3
.Lslot:
	.quad tenon_stubs1_enter
	.quad 0
	.long MODULE - .
	/* The generator appends the name and the version. */
