# Builds a firmware and two plugins, boots a board in QEMU, and sends it one plugin after the other:
#
#	make BOARD=cortex-m0
#
# The boards are cortex-m0, cortex-m3, cortex-m4f, rv32, rv64 and aarch64.
BOARD = cortex-m0
TENON = go run ../../cmd/tenon
OUT = build/$(BOARD)
HOST = host.c
PLUGINS = $(OUT)/hello.bin $(OUT)/average.bin

# For each board: tenon's target, the firmware's compiler, the emulator, and where flash and RAM are.
cortex-m0.target = thumbv6m-none-eabi
cortex-m0.cc = arm-none-eabi-gcc -mcpu=cortex-m0
cortex-m0.qemu = qemu-system-arm -M microbit
cortex-m0.memory = FLASH=0 RAM=0x20000000 RAM_SIZE=16K

cortex-m3.target = thumbv7m-none-eabi
cortex-m3.cc = arm-none-eabi-gcc -mcpu=cortex-m3
cortex-m3.qemu = qemu-system-arm -M mps2-an385
cortex-m3.memory = FLASH=0 RAM=0x20000000 RAM_SIZE=1M

cortex-m4f.target = thumbv7em-none-eabihf
cortex-m4f.cc = arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard
cortex-m4f.qemu = qemu-system-arm -M mps2-an386
cortex-m4f.memory = $(cortex-m3.memory)

rv32.target = riscv32-unknown-elf
rv32.cc = riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32
rv32.qemu = qemu-system-riscv32 -M virt -bios none
rv32.memory = FLASH=0x80000000 RAM=0x80400000 RAM_SIZE=1M

rv64.target = riscv64-unknown-elf
rv64.cc = riscv64-unknown-elf-gcc -march=rv64imac -mabi=lp64 -mcmodel=medany
rv64.qemu = qemu-system-riscv64 -M virt -bios none
rv64.memory = $(rv32.memory)

aarch64.target = aarch64-none-elf
aarch64.cc = aarch64-linux-gnu-gcc -mstrict-align -fno-pic -static -Wl,--build-id=none
aarch64.qemu = qemu-system-aarch64 -M virt -cpu cortex-a53
aarch64.memory = FLASH=0x40200000 RAM=0x40600000 RAM_SIZE=1M

ifndef $(BOARD).target
$(error there is no board $(BOARD))
endif
QEMU = $($(BOARD).qemu) -display none -monitor none -nic none -no-reboot -kernel $(OUT)/firmware.elf
comma = ,

# A plugin goes over the serial port as its size on a line, and then its bytes. Size 0 ends the run.
.PHONY: run emulator
run: $(OUT)/firmware.elf $(PLUGINS)
	@{ for plugin in $(PLUGINS); do wc -c <$$plugin; cat $$plugin; done; echo 0; } | $(QEMU) -serial stdio

# Prints the command that boots the firmware, to which you can add options for gdb.
emulator: $(OUT)/firmware.elf
	@echo $(QEMU)

$(OUT)/firmware.elf: $(HOST) board.c board.h board.ld
	@mkdir -p $(OUT)
	$($(BOARD).cc) -g -Os -ffreestanding -nostdlib -I. $(CFLAGS) $(addprefix -Wl$(comma)--defsym=,$($(BOARD).memory)) \
		-Wl,--no-relax,--no-warn-rwx-segments -T board.ld -o $@ $(HOST) board.c -lgcc

$(OUT)/%.bin: %.c
	@mkdir -p $(OUT)
	$(TENON) flat --target $($(BOARD).target) -Os -o $@ $<
