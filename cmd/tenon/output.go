package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"tenon/internal/text"
)

// printError and printNote are the ways in which a diagnostic reaches the user.
func printError(err error)  { printDiagnostic(paint(os.Stderr, red, "tenon:"), err.Error()) }
func printNote(note string) { printDiagnostic("tenon:", note) }

func printDiagnostic(prefix, message string) {
	lines := strings.Split(strings.TrimSuffix(message, "\n"), "\n")
	for i, line := range lines {
		lines[i] = text.Printable(line)
	}
	fmt.Fprintln(os.Stderr, prefix, strings.Join(lines, "\n"))
}

// printResults buffers standard output, and reports a failure to write it.
func printResults(write func(w io.Writer)) error {
	w := bufio.NewWriterSize(os.Stdout, 64<<10)
	write(w)
	return w.Flush()
}

func printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// colour is an SGR parameter.
type colour string

const (
	plain colour = ""
	red   colour = "31"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// paint colours text that is bound for f, if that is a terminal.
func paint(f *os.File, c colour, s string) string {
	if c == plain || os.Getenv("NO_COLOR") != "" || !isTerminal(f) {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

// table is the one way to print columns. It makes every cell printable.
type table struct {
	indent string
	rows   [][]cell
}

type cell struct {
	text   string
	colour colour
}

func (t *table) add(cells ...string) {
	row := make([]cell, len(cells))
	for i, s := range cells {
		row[i].text = s
	}
	t.addCells(row...)
}

func (t *table) addCells(row ...cell) {
	for i := range row {
		row[i].text = text.Printable(row[i].text)
	}
	for len(row) > 0 && row[len(row)-1].text == "" {
		row = row[:len(row)-1]
	}
	t.rows = append(t.rows, row)
}

// write prints the table to w, which leads to standard output.
func (t *table) write(w io.Writer) {
	const widest = 60 // a longer cell pushes only its own row
	var widths []int
	for _, row := range t.rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if width := utf8.RuneCountInString(c.text); width <= widest && i < len(row)-1 {
				widths[i] = max(widths[i], width)
			}
		}
	}
	var line []byte
	for _, row := range t.rows {
		line = append(line[:0], t.indent...)
		for i, c := range row {
			if line = append(line, paint(os.Stdout, c.colour, c.text)...); i < len(row)-1 {
				line = append(line, strings.Repeat(" ", 2+max(0, widths[i]-utf8.RuneCountInString(c.text)))...)
			}
		}
		line = append(line, '\n')
		_, _ = w.Write(line) // printResults reports a failure
	}
}
