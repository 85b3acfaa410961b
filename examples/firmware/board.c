/* Start-up and the serial port of QEMU's boards. They run with their caches off. */
#include "board.h"

#define WORD(address) (*(volatile uint32_t *)(address))
#define BYTE(address) (*(volatile uint8_t *)(address))

extern char data_values[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);
void boot(void);

#if defined __arm__
static void power_off(void) { WORD(0xe000ed0c) = 0x05fa0004; } /* a reset, which QEMU is told to end at */
void synchronise(void) { __asm__ volatile("dsb; isb" ::: "memory"); }

static void fault(void)
{
	print("fault\n");
	power_off();
}

void reset(void)
{
#ifdef __ARM_FP
	WORD(0xe000ed88) |= 0xf << 20;
	synchronise();
#endif
	/* QEMU looks for input when a timer ticks. */
	WORD(0xe000e014) = 100000;
	WORD(0xe000e010) = 5;
	boot();
}

__attribute__((section(".start"))) void *const vectors[] = {stack_top, reset, fault, fault};

#ifdef __ARM_ARCH_6M__ /* the micro:bit's nRF51 */
enum { UART = 0x40002000 };

static void open_port(void)
{
	WORD(UART + 0x500) = 4;
	WORD(UART + 0x000) = WORD(UART + 0x008) = 1;
}

static void send(char c)
{
	WORD(UART + 0x51c) = c;
	while (!WORD(UART + 0x11c))
		;
	WORD(UART + 0x11c) = 0;
}

unsigned char receive(void)
{
	while (!WORD(UART + 0x108))
		;
	WORD(UART + 0x108) = 0;
	return WORD(UART + 0x518);
}
#else /* Arm's MPS2 */
enum { UART = 0x40004000 };

static void open_port(void)
{
	WORD(UART + 16) = 16;
	WORD(UART + 8) = 3;
}

static void send(char c)
{
	while (WORD(UART + 4) & 1)
		;
	WORD(UART) = c;
}

unsigned char receive(void)
{
	while (!(WORD(UART + 4) & 2))
		;
	return WORD(UART);
}
#endif

#elif defined __riscv
enum { UART = 0x10000000 };

__asm__(".section .start, \"ax\"\n.globl reset\nreset:\n"
	".option push\n.option arch, +zicsr\n"
	"li t0, 1 << 13\ncsrs mstatus, t0\n" /* floating point, if there is any */
	".option pop\n"
	"lla sp, stack_top\ntail boot\n.text");

static void power_off(void) { WORD(0x100000) = 0x5555; }
void synchronise(void) { __asm__ volatile(".insn 0x100f" ::: "memory"); /* fence.i */ }
static void open_port(void) {}

static void send(char c)
{
	while (!(BYTE(UART + 5) & 0x20))
		;
	BYTE(UART) = c;
}

unsigned char receive(void)
{
	while (!(BYTE(UART + 5) & 1))
		;
	return BYTE(UART);
}

#elif defined __aarch64__
enum { UART = 0x9000000 };

__asm__(".section .start, \"ax\"\n.globl reset\nreset:\n"
	"mov x0, 3 << 20\nmsr cpacr_el1, x0\nisb\n" /* floating point */
	"ldr x0, =stack_top\nmov sp, x0\nb boot\n.text");

static void power_off(void) { __asm__ volatile("ldr x0, =0x84000008; hvc 0" ::: "x0"); }
void synchronise(void) { __asm__ volatile("dsb sy; ic iallu; dsb sy; isb" ::: "memory"); }
static void open_port(void) {}

static void send(char c)
{
	while (WORD(UART + 0x18) & 0x20)
		;
	WORD(UART) = c;
}

unsigned char receive(void)
{
	while (WORD(UART + 0x18) & 0x10)
		;
	return WORD(UART);
}
#endif

void boot(void)
{
	for (volatile char *at = data_start; at < bss_end; at++)
		*at = at < data_end ? data_values[at - data_start] : 0;
	open_port();
	main();
	for (power_off();;)
		;
}

void print(const char *text)
{
	while (*text)
		send(*text++);
}

void print_number(long n)
{
	if (n < 0)
		send('-');
	if (n / 10)
		print_number(n < 0 ? -(n / 10) : n / 10);
	send('0' + (n < 0 ? -(n % 10) : n % 10));
}
