#!/bin/sh
# Rebuilds the objects that the package embeds. Run it through go generate.
set -eu
cd "$(dirname "$0")"
x86_64-linux-gnu-gcc -c -Wa,-mx86-used-note=no -o x86_64.o x86_64.S
aarch64-linux-gnu-gcc -c -o aarch64.o aarch64.S
