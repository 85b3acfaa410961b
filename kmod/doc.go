// Package kmod says whether a Linux kernel will load a module, and if not, why. It
// loads nothing, works on any system, and writes only to its cache.
//
// A [Root] is a system's file tree, such as "/". It lists the installed kernels, and
// resolves paths without ever leaving the tree.
//
// A [Kernel], from [Root.Kernel], offers exports, a [SymbolMap], its [Build] strings
// and its image. Each comes from the cheapest file that has it, on first use, so
// headers are never needed. What is taken from an image or a package is cached by
// the hash of its content.
//
// A [Module], from [OpenModule] or [ParseModule], holds what a .ko file needs and
// offers, and its bytes.
//
// [Kernel.Check] gives a [Verdict] on each module of a set, following the kernel's
// loader step by step. [Root.CheckFiles] does the same for thousands of files and
// several kernels without keeping the files in memory. [Root.Gate] is a release gate: it
// takes folders of packages, picks among a driver's builds, and goes on past what it cannot read.
//
// Roots, kernels and modules may be used from several goroutines. Names that they
// return are as the input has them; messages have been made printable.
package kmod
