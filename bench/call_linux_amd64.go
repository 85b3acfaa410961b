package main

import (
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"tenon/internal/testenv/must"

	"github.com/ebitengine/purego"

	"tenon"
)

func init() { suites["call"] = benchCall }

const callsPerRound = 10_000 // as in cgocall

// The least speeds, as multiples of the peers'.
const (
	callToCgo, bindToCgo, shortToCgo = 1 / 1.15, 1 / 1.3, 2
	anyToPurego, structToPurego      = 2, 3
)

// calls is the call suite's module, and a process that makes the same calls through cgo.
type calls struct {
	*bench
	module      *tenon.Module
	toCgo       io.Writer
	fromCgo     io.Reader
	allocations float64 // the most in any round
}

// benchCall reports the time of one call.
func benchCall(b *bench) {
	l := must.Get(tenon.New())
	defer l.Close()
	m := must.Get(l.Load(b.compile("call.o", "-c", inRepository("bench/cgocall/callee.c"))))
	run("env", "CGO_ENABLED=1", "go", "build", "-C", inRepository("bench/cgocall"), "-o", b.path("cgocall"))
	cgo := exec.Command(b.path("cgocall"))
	input := must.Get(cgo.StdinPipe())
	c := &calls{bench: b, module: m, toCgo: input, fromCgo: must.Get(cgo.StdoutPipe())}
	must.Do(cgo.Start())
	defer func() {
		must.Do(input.Close())
		must.Do(cgo.Wait())
	}()

	add := must.Get(m.Func("add"))
	plain := func() {
		for range callsPerRound {
			add.Call(1, 2)
		}
	}
	c.race("Func.Call", "add", plain, callToCgo)
	c.beside("Func.Call", plain, "purego.SyscallN", func() {
		for range callsPerRound {
			purego.SyscallN(add.Addr(), 1, 2)
		}
	}, anyToPurego)
	c.scalars()
	c.structs()

	sum := func(a, b int) int { return a + b }
	ours, theirs := must.Get(l.Callback(sum)), purego.NewCallback(sum)
	repeat := must.Get(m.Func("repeat"))
	onThread := must.Get(m.Func("repeat_on_thread"))
	back := func() { repeat.Call(ours, callsPerRound) }
	c.race("callback", "repeat", back, bindToCgo)
	c.beside("callback", back, "purego.NewCallback", func() { repeat.Call(theirs, callsPerRound) }, anyToPurego)
	c.race("callback from C's thread", "repeat_on_thread", func() { onThread.Call(ours, callsPerRound) }, bindToCgo)

	b.limit("allocations, but for strings", c.allocations/callsPerRound, 0, "a call")

	cores := runtime.GOMAXPROCS(0)
	t := bests(30, timed(func() { atOnce(cores, plain) }), timed(func() { atOnce(1, plain) }))
	c.perCall("Func.Call on every core", t[0]/time.Duration(cores*roundsAtOnce), "one core", t[1]/roundsAtOnce,
		0.8*float64(cores))
}

// bests runs the trials in turn, and returns the least time of each. A round is so short that
// only an interruption makes it longer.
func bests(rounds int, trials ...trial) []time.Duration {
	least := slices.Repeat([]time.Duration{time.Hour}, len(trials))
	for range rounds {
		for i, t := range trials {
			least[i] = min(least[i], t())
		}
	}
	return least
}

const roundsAtOnce = 40

// atOnce does roundsAtOnce on each of some goroutines.
func atOnce(goroutines int, round func()) {
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for range roundsAtOnce {
				round()
			}
		})
	}
	all.Wait()
}

func (c *calls) scalars() {
	raceBind(c, "integers", "add", bindToCgo, shortToCgo, anyToPurego, func(f func(int, int) int) {
		for range callsPerRound {
			f(1, 2)
		}
	})
	raceBind(c, "C's int", "narrow", bindToCgo, shortToCgo, 0, func(f func(int32, int32) int32) {
		for range callsPerRound {
			f(1, 2)
		}
	})
	raceBind(c, "errno", "fail", bindToCgo, 0, 0, func(f func(int32) (int32, error)) {
		for range callsPerRound {
			_, _ = f(2)
		}
	})
	data := make([]byte, 8)
	type many = func([]byte, int, []byte, int, []byte, int, int, int) int
	raceBind(c, "8 arguments", "many", bindToCgo, shortToCgo, anyToPurego, func(f many) {
		for range callsPerRound {
			f(data, 1, data, 2, data, 3, 4, 5)
		}
	})
	raceBind(c, "string and float", "measure", bindToCgo, 0, anyToPurego, func(f func(string, float64) float64) {
		for range callsPerRound {
			f("tenon", 2)
		}
	})
	raceBind(c, "variadic", "variadic", 0, 0, anyToPurego, func(f func(int, ...any) int) {
		for range callsPerRound {
			f(2, 3, "tenon")
		}
	})
}

func (c *calls) structs() {
	type vector struct{ X, Y float64 }
	raceBind(c, "struct in registers", "scale", 0, shortToCgo, structToPurego, func(f func(vector, float64) vector) {
		for range callsPerRound {
			f(vector{1, 2}, 3)
		}
	})
	type node struct {
		Context  [4]uint32
		ID, Tree uint64
	}
	raceBind(c, "struct in memory", "child", 0, 0, structToPurego, func(f func(node, uint32) node) {
		for range callsPerRound {
			f(node{}, 3)
		}
	})
}

// raceBind times a function that is bound in each way. Without a target, a short call and purego are left out.
func raceBind[F any](c *calls, label, function string, toCgo, shortToCgo, toPurego float64, round func(F)) {
	var ours, short, theirs F
	must.Do(c.module.Bind(function, &ours))
	if function != "variadic" { // which cgo cannot call
		c.race("Bind, "+label, function, func() { round(ours) }, toCgo)
	}
	if toPurego != 0 {
		purego.RegisterFunc(&theirs, must.Get(c.module.Func(function)).Addr())
		c.beside("Bind, "+label, func() { round(ours) }, "purego.RegisterFunc", func() { round(theirs) }, toPurego)
	}
	if shortToCgo != 0 {
		must.Do(c.module.Bind(function, &short, tenon.Short))
		c.race("Short, "+label, function, func() { round(short) }, shortToCgo)
	}
}

// race times a round beside cgo's. Only a string may allocate.
func (c *calls) race(name, function string, round func(), target float64) {
	t := bests(300, timed(round), func() (took time.Duration) {
		must.Get(fmt.Fprintln(c.toCgo, function))
		must.Get(fmt.Fscanln(c.fromCgo, &took))
		return took
	})
	c.perCall(name, t[0], "cgo", t[1], target)
	if function != "measure" {
		c.allocations = max(c.allocations, testing.AllocsPerRun(1, round))
	}
}

func (c *calls) beside(name string, round func(), peer string, theirs func(), target float64) {
	t := bests(30, timed(round), timed(theirs))
	c.perCall(name, t[0], peer, t[1], target)
}

// perCall takes the ratio from whole rounds, since a call is only a few nanoseconds.
func (c *calls) perCall(name string, ours time.Duration, peer string, theirs time.Duration, target float64) {
	one := func(round time.Duration) time.Duration { return (round + callsPerRound/2) / callsPerRound }
	c.record(heading{name: name, peer: peer, target: target}, one(ours), one(theirs), float64(theirs)/float64(ours))
}
