package main

import (
	"fmt"
	"io"
	"strings"

	"tenon/internal/text"
	"tenon/kmod"
)

// writeCauses lists the widest causes, and the first lines of each one's diff.
func writeCauses(w io.Writer, indent string, causes []kmod.Cause, verbose bool) {
	const shownCauses, shownLines, shownSymbols = 4, 4, 2
	shown := causes
	if !verbose && len(causes) > shownCauses+1 {
		shown = causes[:shownCauses]
	}
	for _, c := range shown {
		fmt.Fprintln(w, indent+text.Printable(c.Summary))
		diff, named := c.Diff, len(c.Symbols)
		if !verbose {
			named = shownSymbols
		}
		if !verbose && len(diff) > shownLines+1 {
			diff = append(diff[:shownLines:shownLines], fmt.Sprintf("... and %d more lines", len(diff)-shownLines))
		}
		for _, line := range diff {
			fmt.Fprintln(w, indent+"    "+text.Printable(line))
		}
		switch symbols := text.Printable(text.Some(c.Symbols, named)); {
		case c.Type == "":
			fmt.Fprintln(w, indent+"  "+symbols)
		case len(c.Path) > 1:
			fmt.Fprintln(w, indent+"  used by "+symbols)
		}
		if len(c.Path) > 2 {
			fmt.Fprintln(w, indent+"  as in "+text.Printable(strings.Join(c.Path, " -> ")))
		}
	}
	if rest := causes[len(shown):]; len(rest) > 0 {
		fmt.Fprintf(w, "%s... and %s, for %s (--verbose lists them)\n",
			indent, text.Count(len(rest), "more reason"), text.Count(countExplained(rest), "symbol"))
	}
}

func countExplained(causes []kmod.Cause) (symbols int) {
	for _, c := range causes {
		symbols += len(c.Symbols)
	}
	return symbols
}

// forReasons ends a sentence about some changed symbols.
func forReasons(causes []kmod.Cause) string {
	known := 0
	for _, c := range causes {
		if !c.Unknown {
			known++
		}
	}
	return when(known > 0, ", for "+text.Count(known, "reason"))
}
