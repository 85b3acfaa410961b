package header

// The preprocessor's output, as tokens and macros.

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"tenon/internal/text"
)

type token struct {
	text   string
	spaced bool
	place
}

func (t token) isName() bool { return text.IsIdentifier(t.text, "$") }

type macro struct {
	name          string
	hasParameters bool
	isEmpty       bool
	place
}

// listing is a preprocessed source.
type listing struct {
	tokens []token
	// macros are in the order of their definitions, and defined has those that last.
	macros  []*macro
	defined map[string]*macro
}

var lineMarker = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^# (\d+) (".*")( 1)?`) })

// list reads what -E prints. With -dI, it notes which file includes which.
func (h *Header) list(output string) *listing {
	l := &listing{defined: map[string]*macro{}}
	var at place
	var includer *file
	quoted := false
	for line := range strings.Lines(output) {
		directive, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case !strings.HasPrefix(line, "#"):
			l.tokens = appendTokens(l.tokens, line, at)
		case directive == "#define":
			l.define(rest, at)
		case directive == "#undef":
			delete(l.defined, rest)
		case directive == "#include":
			includer, quoted = at.file, strings.HasPrefix(rest, `"`)
		case directive == "#":
			if m := lineMarker().FindStringSubmatch(line); m != nil {
				name, _ := strconv.Unquote(m[2])
				at.file = h.file(name)
				at.line, _ = strconv.Atoi(m[1])
				if m[3] != "" && includer != nil {
					includer.includes = append(includer.includes, inclusion{at.file, quoted})
					includer = nil
				}
			}
			continue
		}
		at.line++
	}
	return l
}

func (l *listing) define(definition string, at place) {
	end := nameLength(definition)
	m := &macro{definition[:end], strings.HasPrefix(definition[end:], "("), end == len(definition), at}
	l.macros, l.defined[m.name] = append(l.macros, m), m
}

func nameLength(s string) int {
	n := 0
	for n < len(s) && (text.InIdentifier(s[n]) || s[n] == '$' || s[n] >= 0x80) {
		n++
	}
	return n
}

// appendTokens adds a line's words and literals, and each other character by itself.
func appendTokens(tokens []token, line string, at place) []token {
	for spaced := true; line != ""; {
		if line[0] <= ' ' {
			line, spaced = line[1:], true
			continue
		}
		n := max(nameLength(line), 1)
		for line[0]-'0' < 10 && n < len(line) && line[n] == '.' {
			n += 1 + nameLength(line[n+1:])
		}
		if quote := line[0]; quote == '"' || quote == '\'' {
			for ; n < len(line) && line[n] != quote; n++ {
				if line[n] == '\\' {
					n++
				}
			}
			n = min(n+1, len(line))
		}
		tokens = append(tokens, token{line[:n], spaced, at})
		line, spaced = line[n:], false
	}
	return tokens
}

// groupEnd returns the index after the bracket that closes the one at i, or after a lone token.
func groupEnd(tokens []token, i int) int {
	for depth := 0; i < len(tokens); {
		switch tokens[i].text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		if i++; depth <= 0 {
			break
		}
	}
	return i
}

// splitCommas splits at the commas that are outside all brackets.
func splitCommas(tokens []token) (parts [][]token) {
	start := 0
	for i := 0; i < len(tokens); i = groupEnd(tokens, i) {
		if tokens[i].text == "," {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

// spell returns tokens as one line.
func spell(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && t.spaced && tokens[i-1].text != "(" && t.text != ")" && t.text != "," {
			b.WriteByte(' ')
		}
		b.WriteString(t.text)
	}
	return b.String()
}
