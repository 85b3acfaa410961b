// Package image loads a prelinked image from the program that embeds it.
//
// An image is an ELF shared object, but the system's loader takes only whole files. So it gets
// a sparse one, with the tables and the variables, and sets up the imports, the thread-locals
// and the unwind tables from that. The code and the constants are then mapped into the gaps from
// the program's own file, and the constructors run last.
package image

import "debug/elf"

// Version is that of the format. Every earlier one must go on loading.
const Version = 1

// What an image has in its dynamic segment besides the usual.
const (
	TagVersion elf.DynTag = 0x6074656e + iota
	// TagTable is the address of TableSymbol.
	TagTable
	// TagStart is the address of two words for the loader to set: to where the file is in
	// memory, and to zero once the patches are applied.
	TagStart
	// TagPatches is the address of Patches, of which the last is zero.
	TagPatches
	// TagEmbedded is the address of a shared library to open first, and is followed by its size.
	TagEmbedded
	TagEmbeddedSize
)

// TableSymbol is an array with the address of each function and variable that Go uses.
const TableSymbol = "tenon_table"

// Section is where an object for Go's linker holds an image.
const Section = ".rodata.tenon"

// A Patch puts a thread-local variable's distance from the thread pointer into code that was
// not compiled for a shared object. The 32 bits at Addr get (*Slot+Addend)>>Shift<<Position&Mask.
type Patch struct {
	Addr, Slot, Addend, Shift, Position, Mask uint64
}
