// Package stubs makes static libraries of lazy import stubs. A program linked with
// one starts without the real library, and binds each function on its first call.
//
// [Read] gathers a [Spec] from shared libraries, specifications and .def files.
// [Spec.Build] turns it into an [Archive] for x86-64 or AArch64, with no assembler or
// compiler. With [Options].Export, the archive links into a shim library.
// docs/stubs.md describes the specification language and what the stubs do.
package stubs

//go:generate sh resolver/build.sh
