#!/bin/sh
# Rebuilds the resolver and the templates for each machine. Run it through go generate.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# compile NAME SOURCE FLAG...
compile() {
	object=$work/$goarch/$1.o
	shift
	$triple-gcc -c -Os -Wall -Wextra -Werror -fPIC -ffreestanding -fno-ident -fno-stack-protector \
		-fasynchronous-unwind-tables -fno-omit-frame-pointer $flags -o "$object" "$@"
}

# build GOARCH TRIPLE FLAGS
build() {
	goarch=$1 triple=$2 flags=$3
	mkdir "$work/$goarch"
	for name in bind dlopen custom module; do
		compile $name $name.c
	done
	compile enter "enter_$goarch.S"
	compile linux syscall.S
	compile freebsd syscall.S -DFREEBSD
	if [ "$goarch" = amd64 ]; then
		compile console console.c
		compile linux_vfork syscall.S -DVFORK
		compile freebsd_vfork syscall.S -DFREEBSD -DVFORK
		compile freebsd_pipe syscall.S -DFREEBSD -DPIPE
	fi
	# This one is copied for every function, so each byte counts.
	compile function function.S
	$triple-objcopy -R .data -R .bss "$object"
	rm -f "$goarch.a"
	$triple-ar rcSD "$goarch.a" "$work/$goarch"/*.o
}

build amd64 x86_64-linux-gnu -fcf-protection
build arm64 aarch64-linux-gnu "-mbranch-protection=standard -mno-outline-atomics"
