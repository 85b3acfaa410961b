// Package object reads, edits and writes ELF files and ar archives, of either
// class and byte order.
//
// The reader copies nothing: section contents and names point into the bytes
// it was given, and live only as long as those do. It treats the bytes as
// untrusted, and checks each offset when it uses it, because a mapped file may
// change between two reads.
package object
