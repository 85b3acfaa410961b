package main

import (
	"testing"

	"github.com/ebitengine/purego"

	"tenon"
)

func init() { suites["call"] = benchCall }

const callSource = `
long add(long a, long b) { return a + b; }
double measure(const char *s, double x) { return *s * x; }
long repeat(long (*f)(long, long), long n) { long sum = 0; while (n--) sum = f(sum, 1); return sum; }`

// benchCall reports the time of a thousand calls, so µs read as ns per call.
func benchCall(b *bench) {
	l := must(tenon.New())
	defer l.Close()
	m := must(l.Load(b.compile("call.o", "-c", b.write("call.c", []byte(callSource)))))
	race := func(name string, ours func(), peer string, theirs func()) {
		t := medians(501, timed(ours), timed(theirs))
		b.compare("1,000 x "+name, t[0], peer, t[1], 2)
	}
	const n = 1000

	add := must(m.Func("add"))
	race("Func.Call", func() {
		for i := range uintptr(n) {
			add.Call(i, 2)
		}
	}, "purego.SyscallN", func() {
		for i := range uintptr(n) {
			purego.SyscallN(add.Addr(), i, 2)
		}
	})
	b.limit("allocations in Func.Call", testing.AllocsPerRun(n, func() { add.Call(1, 2) }), 0, "")

	var ourAdd, theirAdd func(int, int) int
	check(m.Bind("add", &ourAdd))
	purego.RegisterFunc(&theirAdd, add.Addr())
	integers := func(f func(int, int) int) func() {
		return func() {
			for i := range n {
				f(i, 2)
			}
		}
	}
	race("Bind, integers", integers(ourAdd), "purego.RegisterFunc", integers(theirAdd))

	var ourMeasure, theirMeasure func(string, float64) float64
	check(m.Bind("measure", &ourMeasure))
	purego.RegisterFunc(&theirMeasure, must(m.Func("measure")).Addr())
	mixed := func(f func(string, float64) float64) func() {
		return func() {
			for range n {
				f("tenon", 2)
			}
		}
	}
	race("Bind, string and float", mixed(ourMeasure), "purego.RegisterFunc", mixed(theirMeasure))

	sum := func(a, b int) int { return a + b }
	repeat, ours, theirs := must(m.Func("repeat")), must(l.Callback(sum)), purego.NewCallback(sum)
	race("callback", func() { repeat.Call(ours, n) }, "purego.NewCallback", func() { repeat.Call(theirs, n) })
}
