// Package boards runs what tenon makes for microcontrollers, on QEMU's boards.
package boards
