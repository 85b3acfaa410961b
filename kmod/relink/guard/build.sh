#!/bin/sh
# Rebuilds the object that the package embeds. Run it through go generate.
set -eu
cd "$(dirname "$0")"
x86_64-linux-gnu-gcc -c -Wa,-mx86-used-note=no -o guard.o guard.S
