// Package stubs makes static libraries of lazy import stubs. A program linked with
// one starts without the real library, and binds each function on its first call.
//
// [Read] gathers a [Spec] from shared libraries and specification files. [Spec.Build]
// turns it into an [Archive] for x86-64 or AArch64, with no assembler or compiler.
// docs/stubs.md describes the specification language and what the stubs do.
package stubs

//go:generate sh resolver/build.sh
