// Command cgocall times calls through cgo. For each function that a line of its input names, it
// prints the nanoseconds that 10,000 calls take.
package main

/*
#include <stdlib.h>
#include "callee.h"
long sum(long, long);
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"time"
	"unsafe"
)

//export sum
func sum(a, b C.long) C.long { return a + b }

const calls = 10_000

var data = &make([]C.char, 8)[0]

var rounds = map[string]func(){
	"add": func() {
		for range calls {
			C.add(1, 2)
		}
	},
	"narrow": func() {
		for range calls {
			C.narrow(1, 2)
		}
	},
	"fail": func() {
		for range calls {
			_, _ = C.fail(2)
		}
	},
	"many": func() {
		for range calls {
			C.many(data, 1, data, 2, data, 3, 4, 5)
		}
	},
	"measure": func() {
		for range calls {
			s := C.CString("tenon")
			C.measure(s, 2)
			C.free(unsafe.Pointer(s))
		}
	},
	"scale": func() {
		for range calls {
			C.scale(C.struct_vector{1, 2}, 3)
		}
	},
	"child": func() {
		for range calls {
			C.child(C.struct_node{}, 3)
		}
	},
	"repeat":           func() { C.repeat((*[0]byte)(C.sum), calls) },
	"repeat_on_thread": func() { C.repeat_on_thread((*[0]byte)(C.sum), calls) },
}

func main() {
	for names := bufio.NewScanner(os.Stdin); names.Scan(); {
		round, start := rounds[names.Text()], time.Now()
		round()
		fmt.Println(time.Since(start).Nanoseconds())
	}
}
