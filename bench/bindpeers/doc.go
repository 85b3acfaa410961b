// Package bindpeers has the programs of the suite "bind", which works on a copy of it.
//
// Each folder but queries is one program, built twice: with cgo, and then without it, once
// tenon bind has put its files in the same folder.
package bindpeers
