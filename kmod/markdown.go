package kmod

import (
	"fmt"
	"slices"
	"strings"

	"tenon/internal/text"
)

// Answer returns the verdict in a word or two: "loads", an errno, "misreads", "unstable" or "cannot tell".
func (v *Verdict) Answer() string {
	switch {
	case v.CannotTell():
		return "cannot tell"
	case !v.Loads:
		return string(v.Errno)
	case !v.Fits() && v.Problems[0].Kind == KindLayoutChanged:
		return "misreads"
	case !v.Fits():
		return "unstable"
	}
	return "loads"
}

// Markdown returns the matrix as a table for a CI summary, followed by what fails and what was left
// unchecked. Names and messages from the inputs cannot act as markup.
func (m *Matrix) Markdown() string {
	var b strings.Builder
	fitting, table := 0, [][]string{{"Kernel"}}
	for _, module := range m.Modules {
		table[0] = append(table[0], verbatim(module))
	}
	for _, k := range m.Kernels {
		row := []string{verbatim(k.Name)}
		for i := range k.Verdicts {
			v := &k.Verdicts[i]
			if v.Fits() {
				fitting++
				row = append(row, v.Answer())
			} else {
				row = append(row, "**"+v.Answer()+"**")
			}
		}
		table = append(table, row)
	}
	outcome := "Passed"
	if m.CannotTell() {
		outcome = "Cannot tell"
	} else if !m.Fits() {
		outcome = "Failed"
	}
	fmt.Fprintf(&b, "**%s:** %d of %d fit (%s on %s).\n\n", outcome, fitting, len(m.Modules)*len(m.Kernels),
		text.Count(len(m.Modules), "module"), text.Count(len(m.Kernels), "kernel"))
	if len(m.Modules) > len(m.Kernels) { // a page has more room downwards
		table = transposed(table)
		table[0][0] = "Module"
	}
	for i, row := range table {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	const mostDetails = 100 // a summary's size is limited
	details := m.details()
	if len(details) > mostDetails {
		details = append(details[:mostDetails], fmt.Sprintf("and %d more", len(details)-mostDetails))
	}
	if len(details) > 0 {
		b.WriteString("\n- " + strings.Join(details, "\n- ") + "\n")
	}
	return b.String()
}

func transposed(table [][]string) [][]string {
	columns := make([][]string, len(table[0]))
	for _, row := range table {
		for i, cell := range row {
			columns[i] = append(columns[i], cell)
		}
	}
	return columns
}

// details returns the items of a list.
func (m *Matrix) details() []string {
	var failures, notes []string
	for _, k := range m.Kernels {
		if k.Err != nil {
			failures = append(failures, verbatim(k.Name)+" could not be read: "+verbatim(k.Err.Error()))
			continue
		}
		var unchecked []string
		for i := range k.Verdicts {
			if v := &k.Verdicts[i]; v.Fits() {
				unchecked = append(unchecked, v.Unchecked...)
			} else {
				failures = append(failures, v.markdown())
			}
		}
		slices.Sort(unchecked)
		if len(unchecked) > 0 {
			notes = append(notes, "Unchecked on "+verbatim(k.Name)+": "+strings.Join(slices.Compact(unchecked), ", "))
		}
		if k.Withheld != nil {
			notes = append(notes, verbatim(k.Withheld.Error()))
		}
	}
	return append(failures, notes...)
}

func (v *Verdict) markdown() string {
	const shown = 4
	lines := []string{verbatim(v.Module) + " on " + verbatim(v.Kernel) + ": **" + v.Answer() + "**"}
	for _, p := range v.Problems[:min(shown, len(v.Problems))] {
		lines = append(lines, verbatim(strings.TrimPrefix(p.Symbol+": "+p.Message, ": ")))
	}
	if len(v.Problems) > shown {
		lines = append(lines, "and "+text.Count(len(v.Problems)-shown, "more problem"))
	}
	for _, c := range v.Causes[:min(shown, len(v.Causes))] {
		lines = append(lines, "Cause: "+verbatim(c.Summary))
	}
	if advice := v.Problems[0].Advice; advice != "" {
		lines = append(lines, verbatim(advice))
	}
	return strings.Join(lines, "\n  - ")
}

// verbatim sets some text as code. Renderers disagree on how to escape a bar there, so whatever
// backticks cannot hold is spelled out in numbers.
func verbatim(s string) string {
	s = text.Printable(s)
	if s != "" && s == strings.TrimSpace(s) && !strings.ContainsAny(s, "`|") {
		return "`" + s + "`"
	}
	b := []byte("<code>")
	for _, c := range []byte(s) {
		if c >= 0x80 || c != '_' && text.InIdentifier(c) {
			b = append(b, c)
		} else {
			b = fmt.Appendf(b, "&#%d;", c)
		}
	}
	return string(b) + "</code>"
}
