package main

import (
	"strings"
	"testing"
	"time"
)

func TestTablesGiveTheMedianAndRangeOfRuns(t *testing.T) {
	b := &bench{suite: "load"}
	for _, n := range []time.Duration{5, 2, 3} {
		b.compare("first", time.Second, "libtcc", n*time.Second, 4)
		b.limit("heap", float64(n), 4, "MB")
		b.note("again", n*time.Second)
	}
	want := `
| first | 1s | libtcc, 3s | **3** | 2 to 5 | 4 |
| heap | 3 MB | | | 2 to 5 | at most 4 |
| again | 3s | | | 2s to 5s | |
`
	if got := tables(b.lines); !strings.HasSuffix(got, want) || strings.Count(got, "## load") != 1 {
		t.Errorf("got %s\nwant it to end with %s", got, want)
	}
}
