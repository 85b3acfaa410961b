// Command firstload times the first load in a fresh process: firstload SYMBOL FILE...
// It prints nanoseconds, and bytes of heap allocated.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"tenon"
)

func main() {
	start := time.Now()
	l, err := tenon.New()
	if err != nil {
		log.Fatal(err)
	}
	m, err := l.Load(os.Args[2:]...)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := m.Func(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	took := time.Since(start)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory) // includes what the runtime allocated to start
	fmt.Println(took.Nanoseconds(), memory.TotalAlloc)
}
