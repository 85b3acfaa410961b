package main

import (
	"fmt"
	"html"
	"math"
	"slices"
)

// chart draws each comparison as a bar from 1x, on a logarithmic scale.
func chart(lines []*line) []byte {
	results := slices.DeleteFunc(slices.Clone(lines), func(l *line) bool { return l.peer == "" })
	const (
		width, top, row = 900, 52, 17
		labels          = 440 // where the text ends
		doubling, even  = 46, labels + 2*46 + 20
	)
	x := func(ratio float64) float64 { return even + doubling*math.Log2(min(max(ratio, 0.25), 96)) }
	height := top + row*len(results) + 10
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="20" font-size="14">How many times as fast tenon is as each peer (a black mark is the target)</text>
`, width, height)
	for ratio := 0.25; ratio <= 64; ratio *= 2 {
		svg = fmt.Appendf(svg, `<path d="M%.0f %d V%d" stroke="#ddd"/><text x="%.0f" y="%d" text-anchor="middle" fill="#666">%gx</text>`+"\n",
			x(ratio), top-6, height-6, x(ratio), top-10, ratio)
	}
	for i, r := range results {
		ratio := median(r.values)
		y, end, colour := top+i*row, x(ratio), "#2a6fb0"
		if ratio < r.target {
			colour = "#d1662b"
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s <tspan fill="#666">vs %s</tspan></text>`,
			labels, y+10, html.EscapeString(r.name), html.EscapeString(r.peer))
		svg = fmt.Appendf(svg, `<rect x="%.1f" y="%d" width="%.1f" height="12" fill="%s"/>`, min(even, end), y, math.Abs(end-even), colour)
		if r.target > 0 {
			svg = fmt.Appendf(svg, `<path d="M%.1f %d v14" stroke="#000" stroke-width="1.5"/>`, x(r.target), y-1)
		}
		svg = fmt.Appendf(svg, `<text x="%.1f" y="%d">%.3gx</text>`+"\n", max(end, even, x(r.target))+5, y+10, ratio)
	}
	return append(svg, "</svg>\n"...)
}
