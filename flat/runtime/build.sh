#!/bin/sh
# Rebuilds one archive for each family of calling conventions and each context.
# Run it through go generate.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build NAME MACHINE COMPILER-FLAGS SOURCE...
build() {
	name=$1 machine=$2
	cc="clang-19 -c -O2 -Wall -Wextra -Werror -ffreestanding -fPIC -fvisibility=hidden -fno-ident -fno-addrsig
		-fno-stack-protector -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-unroll-loops
		-fno-vectorize -fno-strict-aliasing -Qunused-arguments $3"
	shift 3
	mkdir "$work/$name"
	$cc -o "$work/$name/start.o" "start_$machine.S"
	$cc -DJUMP -o "$work/$name/jump.o" "start_$machine.S"
	for source in prepare.c memory.c "$@"; do
		$cc -o "$work/$name/${source%.*}.o" "$source"
	done
	rm -f "$name.a"
	LC_ALL=C llvm-ar-19 rcsD "$name.a" "$work/$name"/*.o
}

sysv=--target=x86_64-linux-gnu
win64=--target=x86_64-pc-windows-gnu-elf
x86_kernel="-DKERNEL -mno-red-zone -mno-sse -mno-mmx -mno-80387 -fcf-protection=branch"
build sysv-user x86_64 $sysv integer.c float.c
build sysv-kernel x86_64 "$sysv $x86_kernel" integer.c
build win64-user x86_64 $win64 integer.c float.c probe_win64.S
build win64-kernel x86_64 "$win64 $x86_kernel" # Win64 returns 128 bits in an SSE register

# Apple's and Microsoft's conventions agree with the standard one on these functions.
aarch64="--target=aarch64-linux-gnu -ffixed-x18 -mno-outline-atomics -mbranch-protection=bti"
build aarch64-user aarch64 "$aarch64" integer.c float.c atomic_aarch64.c
build aarch64-kernel aarch64 "$aarch64 -DKERNEL -mgeneral-regs-only -mstrict-align" integer.c atomic_aarch64.c
