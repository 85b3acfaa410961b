#!/bin/sh
# Rebuilds one archive for each family of calling conventions and each context.
# Run it through go generate.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build NAME START-CODE COMPILER-FLAGS SOURCE[:PART]...
build() {
	name=$1 start=$2
	cc="clang-19 -c -O2 -Wall -Wextra -Werror -ffreestanding -fPIC -fvisibility=hidden -fno-ident -fno-addrsig
		-fno-stack-protector -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-unroll-loops
		-fno-vectorize -fno-strict-aliasing -Qunused-arguments $3"
	shift 3
	mkdir -p "$work/$name"
	$cc -o "$work/$name/start.o" "$start"
	$cc -DJUMP -o "$work/$name/jump.o" "$start"
	for source in prepare.c "$(dirname "./$name")/memory.c" "$@"; do
		case $source in
		*:*) $cc "-DPART_${source#*:}" -o "$work/$name/${source#*:}.o" "${source%:*}" ;;
		integer.c) $cc -O2 -o "$work/$name/integer.o" "$source" ;; # or its shifts would call themselves
		*) $cc -o "$work/$name/$(basename "${source%.*}").o" "$source" ;;
		esac
	done
	rm -f "$name.a"
	LC_ALL=C llvm-ar-19 rcsD "$name.a" "$work/$name"/*.o
}

sysv=--target=x86_64-linux-gnu
win64=--target=x86_64-pc-windows-gnu-elf
x86_kernel="-DKERNEL -mno-red-zone -mno-sse -mno-mmx -mno-80387 -fcf-protection=branch"
build sysv-user start_x86_64.S $sysv integer.c float.c
build sysv-kernel start_x86_64.S "$sysv $x86_kernel" integer.c
build win64-user start_x86_64.S $win64 integer.c float.c probe_win64.S
build win64-kernel start_x86_64.S "$win64 $x86_kernel" # Win64 returns 128 bits in an SSE register

# Apple's and Microsoft's conventions agree with the standard one on these functions.
aarch64="--target=aarch64-linux-gnu -ffixed-x18 -mno-outline-atomics -mbranch-protection=bti"
build aarch64-user start_aarch64.S "$aarch64" integer.c float.c atomic_aarch64.c
build aarch64-kernel start_aarch64.S "$aarch64 -DKERNEL -mgeneral-regs-only -mstrict-align" integer.c atomic_aarch64.c

board="-DBOARD -Oz -Wno-unused-function"
aarch64="--target=aarch64-none-elf $board -ffixed-x18 -mno-outline-atomics -mstrict-align"
build board/aarch64-user board/start_aarch64.S "$aarch64" integer.c float.c
build board/aarch64-kernel board/start_aarch64.S "$aarch64 -DKERNEL -mgeneral-regs-only" integer.c

soft=$(printf 'board/softfloat.c:%s ' pack add product quotient compare convert)
words=$(printf 'board/integer.c:%s ' divide64 shift count)
thumb() { build "board/$1-user" board/start_thumb.S "$board --target=$1-none-$2 -DFLOAT_SIZE=$3" $soft $words ${4-}; }
thumb thumbv6m eabi 0 "board/integer.c:divide32 board/integer.c:multiply"
thumb thumbv7m eabi 0
thumb thumbv7em eabihf "8 -mfpu=fpv4-sp-d16"

riscv() {
	build "board/$3-user" board/start_riscv.S \
		"$board --target=riscv$1-unknown-elf -march=rv$1$2 -mabi=$3 -mno-relax -DFLOAT_SIZE=$4" $5
}
riscv 32 imc ilp32 0 "$soft $words"
riscv 32 imfc ilp32f 4 "$soft $words"
riscv 64 imc lp64 0 "$soft board/integer.c:count integer.c float.c"
riscv 64 imfdc lp64d 8 "board/integer.c:count integer.c float.c"
