// Package bind tests tenon bind from end to end: it generates packages, builds programs with
// them, and runs those where there is no compiler.
package bind
