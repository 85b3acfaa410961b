package main

import (
	"testing"

	"tenon/internal/testenv/must"

	"github.com/ebitengine/purego"

	"tenon"
)

func init() { suites["call"] = benchCall }

// benchCall reports the time of one call.
func benchCall(b *bench) {
	l := must.Get(tenon.New())
	defer l.Close()
	m := must.Get(l.Load(b.compile("call.o", "-c", inRepository("bench/cgocall/callee.c"))))
	run("env", "CGO_ENABLED=1", "go", "build", "-C", inRepository("bench/cgocall"), "-o", b.path("cgocall"))
	const n = callsPerRound

	add := must.Get(m.Func("add"))
	raceCalls(b, "Func.Call", "add", func() {
		for i := range uintptr(n) {
			add.Call(i, 2)
		}
	}, "purego.SyscallN", func() {
		for i := range uintptr(n) {
			purego.SyscallN(add.Addr(), i, 2)
		}
	})
	b.limit("allocations in Func.Call", testing.AllocsPerRun(n, func() { add.Call(1, 2) }), 0, "a call")

	raceBind(b, m, "integers", "add", func(f func(int, int) int) { f(1, 2) })
	raceBind(b, m, "string and float", "measure", func(f func(string, float64) float64) { f("tenon", 2) })
	data := make([]byte, 8)
	raceBind(b, m, "8 arguments", "many", func(f func([]byte, int, []byte, int, []byte, int, int, int) int) {
		f(data, 1, data, 2, data, 3, 4, 5)
	})
	raceBind(b, m, "variadic", "variadic", func(f func(int, ...any) int) { f(2, 3, "tenon") })

	sum := func(a, b int) int { return a + b }
	repeat, ours, theirs := must.Get(m.Func("repeat")), must.Get(l.Callback(sum)), purego.NewCallback(sum)
	raceCalls(b, "callback", "repeat", func() { repeat.Call(ours, n) },
		"purego.NewCallback", func() { repeat.Call(theirs, n) })
}

const callsPerRound = 100_000 // as in cgocall

func raceCalls(b *bench, name, function string, ours func(), peer string, theirs func()) {
	trials := []trial{timed(ours), timed(theirs)}
	if function != "variadic" { // which cgo cannot call
		trials = append(trials, selfTimed(b.path("cgocall"), function))
	}
	t := medians(15, trials...)
	b.compare(name, t[0]/callsPerRound, peer, t[1]/callsPerRound, 2)
	if len(t) > 2 {
		b.compare(name, t[0]/callsPerRound, "cgo", t[2]/callsPerRound, 0)
	}
}

func raceBind[F any](b *bench, m *tenon.Module, label, name string, call func(F)) {
	var ours, theirs F
	must.Do(m.Bind(name, &ours))
	purego.RegisterFunc(&theirs, must.Get(m.Func(name)).Addr())
	round := func(f F) func() {
		return func() {
			for range callsPerRound {
				call(f)
			}
		}
	}
	raceCalls(b, "Bind, "+label, name, round(ours), "purego.RegisterFunc", round(theirs))
}
