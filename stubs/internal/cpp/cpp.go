// Package cpp reads integer constants from C headers. It follows #include, #define
// and the conditionals, which is what headers of system call numbers are made of.
// It expands no macro that has parameters. What depends on one has no value.
package cpp

import (
	"iter"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// Limits on a header with all that it includes.
const (
	maxBytes   = 16 << 20
	maxFiles   = 4096
	maxNesting = 64
	maxTokens  = 1 << 24 // that expansion may produce in all
)

// Macros is what a header defines.
type Macros struct {
	bodies map[string]string
	search []string

	bytes, files, tokens int // used so far
}

// Read reads a header. An included file that is neither beside the one that names it
// nor in the search folders is skipped.
func Read(path string, search []string, predefined map[string]string) (*Macros, error) {
	m := &Macros{bodies: map[string]string{}, search: search}
	maps.Copy(m.bodies, predefined)
	return m, m.readFile(path, 0)
}

// Defined reports whether there is a macro of that name.
func (m *Macros) Defined(name string) bool {
	_, ok := m.bodies[name]
	return ok
}

// Names yields the macros' names, in no order.
func (m *Macros) Names() iter.Seq[string] { return maps.Keys(m.bodies) }

func (m *Macros) readFile(path string, nesting int) error {
	return object.WithFile(path, func(data []byte) error {
		m.bytes, m.files = m.bytes+len(data), m.files+1
		if len(data) > maxBytes || m.bytes > maxBytes || m.files > maxFiles || nesting > maxNesting {
			return text.ErrorIn(path, "the headers pass the limit of %d MiB, %d files or %d levels of #include", maxBytes>>20, maxFiles, maxNesting)
		}
		return m.readSource(path, text.Decode(data), nesting)
	})
}

// branch is the state of an #if.
type branch uint8

const (
	taking  branch = iota // its lines count
	seeking               // a later #elif or #else may count
	done                  // nothing more counts before #endif
	unsure                // its condition could not be worked out
)

// unknown is the body of a macro that has no value.
const unknown = "?"

func (m *Macros) readSource(path, source string, nesting int) error {
	branches := []branch{taking}
	for _, line := range text.Lines(plain(source)) {
		directive, ok := strings.CutPrefix(line, "#")
		if !ok {
			continue
		}
		keyword, rest := cutToken(directive)
		switch top := &branches[len(branches)-1]; keyword {
		case "if", "ifdef", "ifndef":
			switch *top {
			case taking:
				branches = append(branches, m.decide(keyword, rest))
			case unsure:
				branches = append(branches, unsure)
			default:
				branches = append(branches, done)
			}
		case "elif", "else", "endif":
			switch {
			case len(branches) == 1:
				return text.ErrorIn(path, "#%s without #if", keyword)
			case keyword == "endif":
				branches = branches[:len(branches)-1]
			case *top == seeking:
				*top = m.decide(keyword, rest)
			case *top == taking:
				*top = done
			}
		default:
			if *top == taking {
				if err := m.obey(path, keyword, rest, nesting); err != nil {
					return err
				}
			} else if name, _ := cutToken(rest); *top == unsure && (keyword == "define" || keyword == "undef") {
				m.bodies[name] = unknown
			}
		}
		if m.tokens > maxTokens {
			return text.ErrorIn(path, "%w", errTooLarge)
		}
	}
	return nil
}

func (m *Macros) decide(keyword, rest string) branch {
	holds := true
	switch name, _ := cutToken(rest); keyword {
	case "ifdef", "ifndef":
		holds = m.Defined(name) == (keyword == "ifdef")
	case "if", "elif":
		value, err := m.evaluate(rest, true)
		if err != nil {
			return unsure
		}
		holds = value != 0
	}
	if holds {
		return taking
	}
	return seeking
}

func (m *Macros) obey(path, keyword, rest string, nesting int) error {
	switch name, body := cutToken(rest); keyword {
	case "define":
		if strings.HasPrefix(body, "(") {
			body = unknown // it has parameters
		}
		m.bodies[name] = body
	case "undef":
		delete(m.bodies, name)
	case "include":
		if found := m.find(path, strings.TrimSpace(rest)); found != "" {
			return m.readFile(found, nesting+1)
		}
	}
	return nil
}

// find returns the path of the file that from includes as "name" or <name>, or "".
func (m *Macros) find(from, spelled string) string {
	m.tokens += 1000 // searching costs time too
	search := m.search
	if strings.HasPrefix(spelled, `"`) {
		search = append([]string{filepath.Dir(from)}, search...)
	}
	for _, dir := range search {
		path := filepath.Join(dir, strings.Trim(spelled, `"<>`))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && path != filepath.Clean(from) {
			return path
		}
	}
	return ""
}

// plain joins continued lines, and replaces each comment with a space.
func plain(source string) string {
	source = strings.ReplaceAll(text.Newlines(source), "\\\n", "")
	var b strings.Builder
	for {
		before, after, found := strings.Cut(source, "/")
		b.WriteString(before)
		switch {
		case !found:
			return b.String()
		case strings.HasPrefix(after, "*"):
			_, source, _ = strings.Cut(after[1:], "*/")
			b.WriteByte(' ')
		case strings.HasPrefix(after, "/"):
			_, source, _ = strings.Cut(after, "\n")
			b.WriteByte('\n')
		default:
			source = after
			b.WriteByte('/')
		}
	}
}
