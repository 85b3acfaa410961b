// Package layouts tests, on Debian's kernels, that a module is held back when a type that it uses
// has moved, and that changed CRCs get their causes.
package layouts
