#!/bin/sh
# Rebuilds the objects that tenon demo embeds. Run it through go generate.
set -eu
cd "$(dirname "$0")"

# build GOARCH COMPILER
build() {
	mkdir -p "$1"
	for name in words fnv1a; do
		$2 -c -Os -Wall -Werror -fPIC -fno-ident -o "$1/$name.o" "$name.c"
	done
	rm -f "$1/libhash.a"
	ar rcsD "$1/libhash.a" "$1/fnv1a.o"
	rm "$1/fnv1a.o"
}

build amd64 x86_64-linux-gnu-gcc
