/* The Makefile defines FLASH, RAM and RAM_SIZE. */
ENTRY(reset)
SECTIONS {
	.text FLASH : { KEEP(*(.start)) *(.text*) }
	.rodata : { *(.rodata* .srodata*) }
	.ARM.exidx : { *(.ARM.exidx*) }
	data_values = ALIGN(16);
	.data RAM : AT(data_values) { data_start = .; *(.data* .sdata*) data_end = .; }
	.bss : { *(.sbss* .bss* COMMON) bss_end = .; }
	stack_top = RAM + RAM_SIZE;
	/DISCARD/ : { *(.eh_frame) }
}
