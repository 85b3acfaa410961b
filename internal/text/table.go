package text

import (
	"io"
	"slices"
	"unicode/utf8"
)

// Table is the one way to set text in columns. It makes every cell printable.
type Table struct {
	Indent string

	cells  []Cell
	ends   []int // of each row, in cells
	widths []int
}

// Cell is a text in a style, which is a terminal's SGR parameter or "".
type Cell struct{ Text, Style string }

// Append appends the cell's text to b, in its style.
func (c Cell) Append(b []byte) []byte {
	if c.Style == "" {
		return append(b, c.Text...)
	}
	return append(b, "\x1b["+c.Style+"m"+c.Text+"\x1b[0m"...)
}

// Grow makes room for more rows.
func (t *Table) Grow(rows, columns int) {
	t.cells = slices.Grow(t.cells, rows*columns)
	t.ends = slices.Grow(t.ends, rows)
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.ends) }

// Add adds a row without styles.
func (t *Table) Add(texts ...string) {
	row := make([]Cell, 0, 8)
	for _, s := range texts {
		row = append(row, Cell{Text: s})
	}
	t.AddCells(row...)
}

// AddCells adds a row. Empty cells at its end take no room.
func (t *Table) AddCells(row ...Cell) {
	const widest = 60 // a longer cell pushes only its own row
	for len(row) > 0 && row[len(row)-1].Text == "" {
		row = row[:len(row)-1]
	}
	for i, c := range row {
		c.Text = Printable(c.Text)
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		if width := utf8.RuneCountInString(c.Text); width <= widest && i < len(row)-1 {
			t.widths[i] = max(t.widths[i], width)
		}
		t.cells = append(t.cells, c)
	}
	t.ends = append(t.ends, len(t.cells))
}

// Write writes a line for each row, to a buffer that keeps any error for later.
func (t *Table) Write(w io.Writer) {
	var line []byte
	start := 0
	for _, end := range t.ends {
		line = append(line[:0], t.Indent...)
		for i, c := range t.cells[start:end] {
			line = c.Append(line)
			if start+i < end-1 {
				for range 2 + max(0, t.widths[i]-utf8.RuneCountInString(c.Text)) {
					line = append(line, ' ')
				}
			}
		}
		line = append(line, '\n')
		start = end
		_, _ = w.Write(line)
	}
}
