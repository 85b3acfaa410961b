// Command bench measures tenon beside its peers. Run it with make bench, on a
// quiet machine. Arguments name the suites to run; the default is all of them,
// which also redraws docs/performance.svg.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"tenon/internal/testenv/must"
)

// suites is filled by each suite's own file.
var suites = map[string]func(*bench){}

// bench is what a suite works with.
type bench struct {
	dir     string // scratch space
	built   map[string]string
	results []result
	missed  int
}

// result is one comparison. Its ratio is how many times as fast tenon was.
type result struct {
	name, peer   string
	ours, theirs time.Duration
	target       float64 // the least acceptable ratio, or 0
}

func (r result) ratio() float64 { return float64(r.theirs) / float64(r.ours) }

func main() {
	log.SetFlags(0)
	names := os.Args[1:]
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(suites))
	}
	b := &bench{dir: must.Get(os.MkdirTemp("", "tenon-bench")), built: map[string]string{}}
	defer os.RemoveAll(b.dir)
	for _, name := range names {
		if suites[name] == nil {
			log.Panicf("no suite %q; there are %v", name, slices.Sorted(maps.Keys(suites)))
		}
		fmt.Printf("\n%s\n", name)
		suites[name](b)
	}
	fmt.Printf("\n%d targets missed\n", b.missed)
	if len(os.Args) == 1 {
		must.Do(os.WriteFile(inRepository("docs/performance.svg"), chart(b.results), 0o644))
	}
}

// compare reports tenon's time beside a peer's.
func (b *bench) compare(name string, ours time.Duration, peer string, theirs time.Duration, target float64) {
	r := result{name, peer, ours, theirs, target}
	b.results = append(b.results, r)
	line := fmt.Sprintf("  %-46s %9s   %-26s %9s  %6.2fx", name, short(ours), peer, short(theirs), r.ratio())
	if target > 0 {
		line += fmt.Sprintf("   at least %.3g: %s", target, b.verdict(r.ratio() >= target))
	}
	fmt.Println(line)
}

// limit reports a figure that has a ceiling rather than a peer.
func (b *bench) limit(name string, value, most float64, unit string) {
	fmt.Printf("  %-46s %9.3g %-4s at most %g: %s\n", name, value, unit, most, b.verdict(value <= most))
}

// note reports a time that has no target.
func (b *bench) note(name string, took time.Duration) { fmt.Printf("  %-46s %9s\n", name, short(took)) }

func (b *bench) verdict(met bool) string {
	if met {
		return "met"
	}
	b.missed++
	return "MISSED"
}

// short rounds a duration to three figures.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
