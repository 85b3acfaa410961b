#!/bin/sh
# Rebuilds the archive that each port embeds. Run it through go generate.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build GOARCH COMPILER SOURCE...
build() {
	goarch=$1 cc=$2
	shift 2
	mkdir "$work/$goarch"
	for source; do
		name=${source##*/}
		$cc -c -Wall -Wextra -Werror -fvisibility=hidden -fno-ident \
			-fno-stack-protector -U_FORTIFY_SOURCE -o "$work/$goarch/${name%.*}.o" "$source"
	done
	rm -f "$goarch.a"
	${cc%%gcc*}ar rcsD "$goarch.a" "$work/$goarch"/*.o
}

# The sources in this folder need a C library. Each subfolder is for one machine.
build amd64 "x86_64-linux-gnu-gcc -Os -fPIC" ./*.c
build 386 "x86_64-linux-gnu-gcc -m32 -Os -fPIC -D_FILE_OFFSET_BITS=64 -idirafter /usr/include/x86_64-linux-gnu" ./*.c
build arm64 "aarch64-linux-gnu-gcc -Os -fPIC -mno-outline-atomics" ./*.c arm64/*.c
build mipsle "mipsel-linux-gnu-gcc -O2 -march=mips2 -G0 -mno-abicalls -fno-pic -ffreestanding" mipsle/*.c
