package main

import (
	"os"
	"sync"

	"golang.org/x/term"

	"tenon/internal/text"
)

// colour is an SGR parameter.
type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func showsColour(f *os.File) bool { return os.Getenv("NO_COLOR") == "" && isTerminal(f) }

var resultsShowColour = sync.OnceValue(func() bool { return showsColour(os.Stdout) })

func (c colour) cell(s string, shown bool) text.Cell {
	if !shown {
		return text.Cell{Text: s}
	}
	return text.Cell{Text: s, Style: string(c)}
}

// coloured and paint are for standard output: in a table, and outside one.
func coloured(c colour, s string) text.Cell { return c.cell(s, resultsShowColour()) }
func paint(c colour, s string) string       { return string(coloured(c, s).Append(nil)) }

func errorPrefix() string { return string(red.cell("tenon:", showsColour(os.Stderr)).Append(nil)) }
