// Command bench measures tenon beside its peers. Run it with make bench, on a
// quiet machine. Arguments name the suites to run; the default is all of them,
// which after three runs or more also redraws docs/performance.svg.
package main

import (
	"flag"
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
	dir      string // scratch space, which is empty when a suite starts
	programs string // the folder of those that have been built
	suite    string
	lines    []*line
}

func main() {
	log.SetFlags(0)
	runs := flag.Int("runs", 3, "the number of whole runs")
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(suites))
	}
	b := &bench{programs: must.Get(os.MkdirTemp("", "tenon-bench"))}
	defer os.RemoveAll(b.programs)
	for run := range *runs {
		for _, name := range names {
			if suites[name] == nil {
				log.Panicf("no suite %q; there are %v", name, slices.Sorted(maps.Keys(suites)))
			}
			b.suite, b.dir = name, must.Get(os.MkdirTemp(b.programs, name))
			took := timed(func() { suites[name](b) })()
			must.Do(os.RemoveAll(b.dir))
			log.Printf("run %d of %d: %s took %s", run+1, *runs, name, took.Round(time.Second))
		}
	}
	fmt.Print(tables(b.lines))
	if flag.NArg() == 0 && *runs >= 3 {
		must.Do(os.WriteFile(inRepository("docs/performance.svg"), chart(b.lines), 0o644))
	}
}
