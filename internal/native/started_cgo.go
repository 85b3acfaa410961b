//go:build cgo && linux

package native

// startedBare is 1 if the process began in Go's start code, not the C library's.
const startedBare = 0
