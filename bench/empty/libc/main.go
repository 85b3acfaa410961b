//go:build linux && amd64

// Command libc is the floor for the start-up time of a Go program that can call C.
package main

import _ "github.com/ebitengine/purego" // links the C library

func main() {}
