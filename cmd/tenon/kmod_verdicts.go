package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod"
)

// shownOfAKind is how many problems of one kind are listed before the rest are folded.
const shownOfAKind = 4

// writeVerdicts prints rows that hold one module's verdicts each. Several modules
// get a table, the details of those that fail, and their warnings as counts.
func writeVerdicts(w io.Writer, rows [][]*kmod.Verdict, verbose bool) {
	if len(rows) == 1 {
		writeModuleVerdicts(w, rows[0], verbose)
	}
	if len(rows) <= 1 {
		return
	}
	var overview text.Table
	overview.Grow(len(rows)+1, len(rows[0])+1)
	heading := []string{"MODULE"}
	for _, v := range rows[0] {
		heading = append(heading, v.Kernel)
	}
	overview.Add(heading...)
	var cells []text.Cell
	for _, row := range rows {
		cells = append(cells[:0], text.Cell{Text: row[0].Module})
		for _, v := range row {
			cells = append(cells, verdictCell(v))
		}
		overview.AddCells(cells...)
	}
	overview.Write(w)
	for _, row := range rows {
		if !verbose {
			row = slices.DeleteFunc(slices.Clone(row), (*kmod.Verdict).Fits)
		}
		if len(row) > 0 {
			fmt.Fprintln(w)
			writeModuleVerdicts(w, row, verbose)
		}
	}
	fmt.Fprintln(w)
	for k := range rows[0] {
		writeTotals(w, rows, k)
	}
}

func verdictCell(v *kmod.Verdict) text.Cell {
	switch {
	case v.CannotTell():
		return coloured(yellow, v.Answer())
	case !v.Fits():
		return coloured(red, v.Answer())
	}
	return coloured(green, v.Answer())
}

// wordCounts counts some words, in the order in which they came.
type wordCounts struct {
	words  []string
	counts []int
}

func (c *wordCounts) add(word string) {
	i := slices.Index(c.words, word)
	if i < 0 {
		i = len(c.words)
		c.words = append(c.words, word)
		c.counts = append(c.counts, 0)
	}
	c.counts[i]++
}

func (c *wordCounts) write(w io.Writer, title string) {
	parts := make([]string, len(c.words))
	for i, word := range c.words {
		parts[i] = fmt.Sprintf("%s (%d)", word, c.counts[i])
	}
	if len(parts) > 0 {
		fmt.Fprintf(w, "  %s %s\n", paint(yellow, title), strings.Join(parts, ", "))
	}
}

func writeTotals(w io.Writer, rows [][]*kmod.Verdict, kernel int) {
	var warnings, unchecked wordCounts
	loading, misreading, undecided := 0, 0, 0
	isLayout := func(p kmod.Problem) bool { return p.Kind == kmod.KindLayoutChanged }
	for _, row := range rows {
		v := row[kernel]
		if v.Loads {
			loading++
		}
		if v.CannotTell() {
			undecided++
		}
		if v.Loads && slices.ContainsFunc(v.Problems, isLayout) {
			misreading++
		}
		for _, group := range byKind(v.Warnings) {
			warnings.add(string(group[0].Kind))
		}
		for _, check := range v.Unchecked {
			unchecked.add(check)
		}
	}
	fmt.Fprintf(w, "%s: %d of %s will load%s%s\n", text.Printable(rows[0][kernel].Kernel), loading,
		text.Count(len(rows), "module"), when(misreading > 0, fmt.Sprintf(", of which %d would misread", misreading)),
		when(undecided > 0, fmt.Sprintf("; cannot tell for %d", undecided)))
	warnings.write(w, "warnings:")
	unchecked.write(w, "unchecked:")
}

// byKind groups problems, keeping the order in which the kinds came.
func byKind(problems []kmod.Problem) (groups [][]kmod.Problem) {
	for _, p := range problems {
		i := slices.IndexFunc(groups, func(group []kmod.Problem) bool { return group[0].Kind == p.Kind })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], p)
	}
	return groups
}

func writeModuleVerdicts(w io.Writer, row []*kmod.Verdict, verbose bool) {
	const indent = "      "
	fmt.Fprintln(w, text.Printable(row[0].Module))
	width := 0
	for _, v := range row {
		width = max(width, len(text.Printable(v.Kernel)))
	}
	for _, v := range row {
		groups := byKind(v.Problems)
		fmt.Fprintf(w, "  %-*s  %s\n", width, text.Printable(v.Kernel), headline(v, groups))
		var advice []string
		for i, group := range groups {
			for _, p := range group {
				if p.Advice != "" && !slices.Contains(advice, p.Advice) && (verbose || len(advice) < 2*shownOfAKind) {
					advice = append(advice, p.Advice)
				}
			}
			if i == 0 && group[0].Symbol == "" && group[0].Type == "" { // the headline has said it
				group = group[1:]
			}
			writeProblems(w, indent, unexplained(group, v.Causes, verbose), verbose)
		}
		writeCauses(w, indent, v.Causes, verbose)
		for _, line := range advice {
			fmt.Fprintln(w, indent+line)
		}
		for _, group := range byKind(v.Warnings) {
			writeProblems(w, indent+paint(yellow, "warning:")+" ", group, verbose)
		}
		if len(v.Unchecked) > 0 {
			fmt.Fprintf(w, "%s%s %s\n", indent, paint(yellow, "unchecked:"), strings.Join(v.Unchecked, ", "))
		}
	}
}

// headline gives the answer and its root cause.
func headline(v *kmod.Verdict, groups [][]kmod.Problem) string {
	if v.Fits() {
		return paint(green, "loads")
	}
	colour, answer := red, "will not load ("+string(v.Errno)+")"
	if v.Loads {
		answer = "loads, but fails"
	} else if v.CannotTell() {
		colour, answer = yellow, "cannot tell"
	}
	first := groups[0][0]
	cause, symbols := first.Message, text.Count(len(groups[0]), "symbol")
	switch {
	case first.Doubt && first.Symbol != "":
		cause = symbols + " in doubt"
	case first.Kind == kmod.KindModuleLayout:
		cause = "the kernel's module structures changed" + forReasons(v.Causes)
	case first.Kind == kmod.KindLayoutChanged && first.Type != "":
		answer, cause = "loads, but would misread", text.Count(len(groups[0]), "type")+" changed"
	case first.Kind == kmod.KindCRCMismatch:
		cause = symbols + " changed" + forReasons(v.Causes)
	case first.Kind == kmod.KindMissingSymbol:
		cause = symbols + " missing"
	case first.Kind == kmod.KindDependency:
		cause = "a module that it needs will not load"
	case first.Kind == kmod.KindUnsupportedSymbol:
		cause = symbols + " outside the stable ABI"
	case first.Symbol != "":
		cause = symbols + " refused"
	}
	return paint(colour, answer) + ": " + cause
}

// unexplained leaves out the pairs of CRCs where their causes are given.
func unexplained(group []kmod.Problem, causes []kmod.Cause, verbose bool) []kmod.Problem {
	return slices.DeleteFunc(group, func(p kmod.Problem) bool {
		isCRC := p.Kind == kmod.KindCRCMismatch || p.Kind == kmod.KindModuleLayout
		explains := func(c kmod.Cause) bool { return slices.Contains(c.Symbols, p.Symbol) }
		return isCRC && !verbose && slices.ContainsFunc(causes, explains)
	})
}

func writeProblems(w io.Writer, indent string, group []kmod.Problem, verbose bool) {
	shown := group
	if !verbose && len(group) > shownOfAKind+1 {
		shown = group[:shownOfAKind]
	}
	lines := text.Table{Indent: indent}
	for _, p := range shown {
		if p.Symbol == "" {
			lines.Add(p.Message)
		} else {
			lines.Add(p.Symbol, p.Message)
		}
	}
	lines.Write(w)
	if folded := len(group) - len(shown); folded > 0 {
		fmt.Fprintf(w, "%s... and %d more of the kind (--verbose lists them)\n", indent, folded)
	}
}
