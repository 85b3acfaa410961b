#!/bin/sh
# Rebuilds the start code for each machine. Run it through go generate.
set -eu
cd "$(dirname "$0")"

# build NAME COMPILER...
build() {
	name=$1
	shift
	set -- "$@" -c -Os -Wall -Wextra -Werror -ffreestanding -fno-ident -fno-stack-protector -fno-toplevel-reorder \
		-fno-reorder-functions -fno-asynchronous-unwind-tables -fno-unwind-tables
	"$@" -o "$name.o" start.c
	"$@" -o "finish-$name.o" finish.c
}

mips="mipsel-linux-gnu-gcc -G0 -mno-abicalls -fno-pic"
build x86_64 x86_64-linux-gnu-gcc -fPIE -mno-red-zone -mgeneral-regs-only
build i386 x86_64-linux-gnu-gcc -m32 -fno-pic -mgeneral-regs-only
build aarch64 aarch64-linux-gnu-gcc -fPIE -mgeneral-regs-only
build o32 $mips -march=mips2 -mabi=32
build n32 $mips -march=mips3 -mabi=n32
build eabi64 $mips -march=mips3 -mabi=eabi -mgp64 -mlong32

# These suit every processor of their kind: the oldest Arm of each, and RISC-V with 16 registers.
build arm arm-none-eabi-gcc -march=armv4t -marm
build thumb arm-none-eabi-gcc -march=armv6-m -mthumb
riscv="riscv64-unknown-elf-gcc -mcmodel=medany -mno-relax $(seq -f -ffixed-x%g 16 31)"
build riscv32 $riscv -march=rv32i -mabi=ilp32
build riscv64 $riscv -march=rv64i -mabi=lp64
