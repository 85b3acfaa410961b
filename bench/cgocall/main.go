// Command cgocall prints the nanoseconds that 100,000 calls take through cgo: cgocall FUNCTION
package main

/*
#include <stdlib.h>
long add(long, long), many(char *, long, char *, long, char *, long, long, long);
long sum(long, long), repeat(long (*)(long, long), long);
double measure(const char *, double);
*/
import "C"

import (
	"fmt"
	"os"
	"time"
	"unsafe"
)

//export sum
func sum(a, b C.long) C.long { return a + b }

func main() {
	const calls = 100_000
	data := &make([]C.char, 8)[0]
	call := map[string]func(){
		"add":  func() { C.add(1, 2) },
		"many": func() { C.many(data, 1, data, 2, data, 3, 4, 5) },
		"measure": func() {
			s := C.CString("tenon")
			C.measure(s, 2)
			C.free(unsafe.Pointer(s))
		},
	}[os.Args[1]]
	start := time.Now()
	if os.Args[1] == "repeat" {
		C.repeat((*[0]byte)(C.sum), calls)
	} else {
		for range calls {
			call()
		}
	}
	fmt.Println(time.Since(start).Nanoseconds())
}
