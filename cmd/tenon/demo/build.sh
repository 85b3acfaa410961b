#!/bin/sh
# Rebuilds the objects that tenon demo embeds. Run it through go generate.
set -eu
cd "$(dirname "$0")"

# build GOARCH COMPILER SOURCE
build() {
	mkdir -p "$1"
	$2 -c -Os -Wall -Werror -fno-ident -o "$1/words.o" "$3"
	# Bind checks types against the debug information, which must name no folder of this machine.
	$2 -c -Os -Wall -Werror -fno-ident -g -ffreestanding -fdebug-prefix-map="$PWD"=. -o "$1/fnv1a.o" fnv1a.c
	rm -f "$1/libhash.a"
	${2%%gcc*}ar rcsD "$1/libhash.a" "$1/fnv1a.o"
	rm "$1/fnv1a.o"
}

build amd64 "x86_64-linux-gnu-gcc -fPIC" words.c
build 386 "x86_64-linux-gnu-gcc -m32 -fPIC" words.c
build arm64 "aarch64-linux-gnu-gcc -fPIC" words.c
build mipsle "mipsel-linux-gnu-gcc -march=mips2 -G0 -mno-abicalls -fno-pic -ffreestanding" words_freestanding.c

mkdir -p cortex-m0
arm-none-eabi-gcc -mcpu=cortex-m0 -c -Os -ffreestanding -Wall -Werror -fno-ident -o cortex-m0/fnv1a.o fnv1a.c
