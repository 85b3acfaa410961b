//go:build !race

package test

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"tenon"
)

// A mapped file's bytes can change between two reads. Here they do so all the time.
func TestBytesThatChangeDuringALoad(t *testing.T) {
	for _, data := range seedFiles(t) {
		var writer sync.WaitGroup
		var done atomic.Bool
		writer.Go(func() {
			for random := rand.New(rand.NewPCG(1, 2)); !done.Load(); {
				i := random.IntN(len(data))
				old := data[i]
				data[i] = []byte{0, 1, 10, 0xff}[random.IntN(4)]
				for range random.IntN(5000) {
					done.Load()
				}
				data[i] = old
			}
		})
		for range 500 {
			linkAnything(t, tenon.Bytes("input", data))
		}
		done.Store(true)
		writer.Wait()
	}
}
