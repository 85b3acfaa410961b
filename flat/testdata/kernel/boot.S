/* From a Multiboot loader to 64-bit mode, with the first 2 MiB mapped as they are.
   SSE and x87 stay off, and any fault ends the guest. */
#define MAGIC 0x1badb002
#define HAS_ADDRESSES 0x10000

	.section .multiboot, "ax"
	.code32
header:	.long	MAGIC, HAS_ADDRESSES, -(MAGIC + HAS_ADDRESSES)
	.long	header, header, 0, kernel_end, start

start:	mov	$stack, %esp
	movl	$level3 + 3, level4
	movl	$level2 + 3, level3
	movl	$0x83, level2
	mov	$level4, %eax
	mov	%eax, %cr3
	mov	$0x20, %eax		/* PAE */
	mov	%eax, %cr4
	mov	$0xc0000080, %ecx	/* EFER: long mode and no-execute */
	mov	$0x900, %eax
	xor	%edx, %edx
	wrmsr
	mov	$0x80010005, %eax	/* paging, write protection, no FPU, protected mode */
	mov	%eax, %cr0
	lgdt	gdt
	ljmp	$8, $1f

	.code64
1:	call	kernel_main
	mov	$42, %al
	mov	$0x501, %dx		/* QEMU exits with 2 * 42 + 1 */
	out	%al, %dx

	.balign	8
gdt:	.word	15
	.long	gdt
	.word	0
	.quad	0x00209a0000000000

	.bss
	.balign	4096
	.globl	level4
level4:	.skip	4096
level3:	.skip	4096
level2:	.skip	4096
	.skip	16384
stack:
	.section .note.GNU-stack
