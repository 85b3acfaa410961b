package header

// Which headers are the library's own, and their comments.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type file struct {
	path     string
	includes []inclusion
	own      bool
	// lines are read for own headers.
	lines []string
}

type inclusion struct {
	*file
	quoted bool
}

type place struct {
	file *file
	line int
}

func (p place) isOwn() bool { return p.file != nil && p.file.own }

func (p place) comment() string { return p.file.commentOn(p.line, p.line) }

// advance moves on to the next name's place, and returns its comment unless that is this one's.
func (p *place) advance(next place) string {
	if *p == next {
		return ""
	}
	*p = next
	return p.comment()
}

func canonical(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path)
	return path
}

// file returns the one file for any of its names.
func (h *Header) file(name string) *file {
	if h.files[name] == nil {
		path := canonical(name)
		if h.files[path] == nil {
			h.files[path] = &file{path: path}
		}
		h.files[name] = h.files[path]
	}
	return h.files[name]
}

// named returns the file for a header that the user has named, by its path or as #include would.
func (h *Header) named(header string, folders []string) *file {
	for _, folder := range append([]string{""}, folders...) {
		path := filepath.Join(folder, header)
		if _, err := os.Stat(path); err == nil {
			return h.file(path)
		}
	}
	return h.file(header)
}

// findOwn marks the named headers, and what an own one includes if that is in quotes, declares
// something of the library's, or lies in a folder of the library's.
func (h *Header) findOwn(c Config, found []*declaration) error {
	system, err := c.Target.SystemFolders()
	if err != nil {
		return err
	}
	searched, err := c.Compiler.SystemFolders()
	if err != nil {
		return err
	}
	for i := range system {
		system[i] = canonical(system[i])
	}
	declares := map[*file]bool{}
	for _, d := range found {
		if c.IsMain(d.name) {
			declares[d.tokens[0].file] = true
		}
	}
	isNear := func(own, other *file) bool {
		folder := filepath.Dir(own.path)
		// Debian keeps the part of openssl/ that depends on the machine in another openssl/.
		name := filepath.Base(folder)
		isSibling := name == filepath.Base(filepath.Dir(other.path)) && name != "include"
		isBelow := strings.HasPrefix(other.path, folder+string(os.PathSeparator))
		return !slices.Contains(system, folder) && (isSibling || isBelow)
	}
	var mark func(f *file)
	mark = func(f *file) {
		if f.own {
			return
		}
		content, _ := os.ReadFile(f.path) // without it there are just no comments
		f.own, f.lines = true, strings.Split(string(content), "\n")
		for _, other := range f.includes {
			if other.quoted || declares[other.file] || isNear(f, other.file) {
				mark(other.file)
			}
		}
	}
	for _, header := range c.Headers {
		mark(h.named(header, searched))
	}
	return nil
}

// line returns a line without the space round it, or "" past either end.
func (f *file) line(number int) string {
	if number < 1 || number > len(f.lines) {
		return ""
	}
	return strings.TrimSpace(f.lines[number-1])
}

// commentOn returns the text of the comment beside, above or below some lines.
func (f *file) commentOn(first, last int) string {
	if f == nil || f.line(first) == "" {
		return ""
	}
	above, below := f.commentEnding(first-1), f.commentFrom(last+1, 0)
	// One that hangs from a declaration, with a gap after it, is about that one.
	if f.line(last+1+len(below)) != "" || !strings.HasSuffix(f.line(last), ";") {
		below = nil
	}
	beside := f.commentFrom(last, trailingComment(f.line(last)))
	for _, comment := range [][]string{above, beside, below} {
		if comment != nil {
			return uncomment(comment)
		}
	}
	return ""
}

// trailingComment returns the column of a comment that no code follows, or -1.
func trailingComment(line string) int {
	rest := line[strings.LastIndexByte(line, '"')+1:]
	at := strings.LastIndex(rest, "/*")
	if at < 0 || strings.Contains(strings.TrimSuffix(rest[at:], "*/"), "*/") {
		at = strings.Index(rest, "//")
	}
	if at < 0 {
		return -1
	}
	return len(line) - len(rest) + at
}

// commentEnding returns the lines of a comment that has them to itself, and ends on that one.
func (f *file) commentEnding(last int) []string {
	first := last + 1
	for strings.HasPrefix(f.line(first-1), "//") {
		first--
	}
	if first > last && strings.HasSuffix(f.line(last), "*/") {
		for first = last; first > 1 && !strings.Contains(f.line(first), "/*"); {
			first--
		}
		if !strings.HasPrefix(f.line(first), "/*") {
			return nil
		}
	}
	if first > last {
		return nil
	}
	return f.lines[first-1 : last]
}

// commentFrom returns the lines of a comment that starts at that column of a trimmed line.
func (f *file) commentFrom(first, column int) []string {
	if f.line(first) == "" || column < 0 {
		return nil
	}
	lines := []string{strings.TrimSpace(f.line(first)[column:])}
	if strings.HasPrefix(lines[0], "//") {
		return lines
	}
	if !strings.HasPrefix(lines[0], "/*") {
		return nil
	}
	for next := first; next < len(f.lines) && !strings.Contains(lines[len(lines)-1], "*/"); next++ {
		lines = append(lines, f.lines[next])
	}
	return lines
}

// uncomment takes off a comment's marks, its margin of stars, and its rules.
func uncomment(lines []string) string {
	var plain []string
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if trimmed, closes := strings.CutSuffix(line, "*/"); closes {
			line = strings.TrimRight(trimmed, "*")
		}
		if strings.HasPrefix(line, "/*") || strings.HasPrefix(line, "//") {
			line = strings.TrimLeft(line, "/*!<")
		}
		if line = strings.TrimSpace(strings.TrimLeft(line, "*")); strings.Trim(line, "-=*/+") == "" {
			line = ""
		}
		plain = append(plain, line)
	}
	return strings.TrimSpace(strings.Join(plain, "\n"))
}
