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
		$cc -c -Os -Wall -Wextra -Werror -fPIC -fvisibility=hidden -fno-ident \
			-fno-stack-protector -U_FORTIFY_SOURCE -o "$work/$goarch/${source%.*}.o" "$source"
	done
	rm -f "$goarch.a"
	ar rcsD "$goarch.a" "$work/$goarch"/*.o
}

common="atexit.c at_quick_exit.c pthread_atfork.c stack_chk_fail_local.c start.c"
build amd64 x86_64-linux-gnu-gcc $common
