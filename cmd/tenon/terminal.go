package main

import (
	"fmt"
	"os"
	"sync"
	"time"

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

// progress is a line on a terminal's standard error that shows only once a job has
// proved to be long.
type progress struct {
	sync.Mutex
	label       string
	done, total int
	quit        chan struct{}
	drawing     sync.WaitGroup
}

func startProgress(label string) *progress {
	p := &progress{label: label}
	if isTerminal(os.Stderr) {
		p.quit = make(chan struct{})
		p.drawing.Go(p.draw)
	}
	return p
}

func (p *progress) draw() {
	const clearLine = "\r\x1b[K"
	wait := 300 * time.Millisecond
	for frame := 0; ; frame++ {
		select {
		case <-p.quit:
			if frame > 0 {
				fmt.Fprint(os.Stderr, clearLine)
			}
			return
		case <-time.After(wait):
		}
		p.Lock()
		line := fmt.Sprintf("%c %s", `|/-\`[frame%4], p.label)
		if p.total > 0 {
			line += fmt.Sprintf(": %d of %d", p.done, p.total)
		}
		p.Unlock()
		fmt.Fprint(os.Stderr, clearLine+line)
		wait = 100 * time.Millisecond
	}
}

// counter returns a function that reports how far the next part of the job is.
func (p *progress) counter(label string) func(done, total int) {
	return func(done, total int) {
		p.Lock()
		defer p.Unlock()
		p.label, p.done, p.total = label, done, total
	}
}

// stop wipes the line. Call it before printing anything else.
func (p *progress) stop() {
	if p.quit != nil {
		close(p.quit)
		p.drawing.Wait()
	}
}
