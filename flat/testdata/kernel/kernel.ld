OUTPUT_FORMAT(binary)
SECTIONS {
	. = 0x100000;
	.text : { *(.multiboot) *(.text*) *(.rodata*) *(.data*) }
	.bss : { *(.bss*) }
	kernel_end = .;
	/DISCARD/ : { *(.note*) *(.comment) }
}
