// Command call prints the nanoseconds that a million calls take: call [short].
package main

import (
	"fmt"
	"os"
	"time"
)

func main() {
	const calls = 1_000_000
	sum := Add(0, 0)
	start := time.Now()
	if len(os.Args) > 1 {
		for i := range int64(calls) {
			sum = AddShort(sum, i)
		}
	} else {
		for i := range int64(calls) {
			sum = Add(sum, i)
		}
	}
	fmt.Println(time.Since(start).Nanoseconds(), sum)
}
