// Package native is this process as a link target: modules' memory, the C library,
// thread-local storage and the unwinder. With the packages below it, it is the home of
// unsafe and of Go assembly.
package native
