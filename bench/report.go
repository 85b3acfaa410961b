package main

import (
	"fmt"
	"slices"
	"time"
)

// A heading is what every run says alike of a line.
type heading struct {
	suite, name, peer string
	// target is the least ratio to a peer, or the most of a figure that has a unit.
	target float64
	unit   string
}

// A line has one of each figure for each run.
type line struct {
	heading
	ours, theirs []time.Duration
	values       []float64 // with a peer, how many times as fast tenon was
}

func (b *bench) record(h heading, ours, theirs time.Duration, value float64) {
	h.suite = b.suite
	at := slices.IndexFunc(b.lines, func(l *line) bool { return l.heading == h })
	if at < 0 {
		at = len(b.lines)
		b.lines = append(b.lines, &line{heading: h})
	}
	l := b.lines[at]
	l.ours = append(l.ours, ours)
	l.theirs = append(l.theirs, theirs)
	l.values = append(l.values, value)
}

// compare reports tenon's time beside a peer's. A target of 0 is none.
func (b *bench) compare(name string, ours time.Duration, peer string, theirs time.Duration, target float64) {
	b.record(heading{name: name, peer: peer, target: target}, ours, theirs, float64(theirs)/float64(ours))
}

// limit reports a figure that has a ceiling rather than a peer.
func (b *bench) limit(name string, value, most float64, unit string) {
	b.record(heading{name: name, target: most, unit: unit}, 0, 0, value)
}

// note reports a time that has no target.
func (b *bench) note(name string, took time.Duration) { b.record(heading{name: name}, took, 0, 0) }

// tables returns Markdown, with a table for each suite.
func tables(lines []*line) (markdown string) {
	for i, l := range lines {
		if i == 0 || l.suite != lines[i-1].suite {
			markdown += "\n## " + l.suite + "\n\n| Work | Tenon | Beside | Ratio | Range | Target |\n"
			markdown += "|---|---|---|---|---|---|\n"
		}
		markdown += fmt.Sprintf("| %s | %s |\n", l.name, l.cells())
	}
	return markdown
}

func (l *line) cells() string {
	ours, value := short(median(l.ours)), median(l.values)
	if l.peer == "" && l.unit == "" {
		return fmt.Sprintf("%s | | | %s to %s |", ours, short(slices.Min(l.ours)), short(slices.Max(l.ours)))
	}
	figure := fmt.Sprintf("%.3g", value)
	if l.peer != "" && value < l.target || l.unit != "" && value > l.target {
		figure = "**" + figure + "**"
	}
	spread := fmt.Sprintf("%.3g to %.3g", slices.Min(l.values), slices.Max(l.values))
	if l.unit != "" {
		return fmt.Sprintf("%s %s | | | %s | at most %.3g", figure, l.unit, spread, l.target)
	}
	row := fmt.Sprintf("%s | %s, %s | %s | %s |", ours, l.peer, short(median(l.theirs)), figure, spread)
	if l.target > 0 {
		row += fmt.Sprintf(" %.3g", l.target)
	}
	return row
}

// short rounds a duration to three figures.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
