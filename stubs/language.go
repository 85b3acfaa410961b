package stubs

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tenon/internal/text"
)

// scanner reads a specification: calls such as Function(libz, crc32), among comments
// and # lines. Its words point into the source.
type scanner struct {
	rest string
	at   position
	// indented is set while only blanks and comments precede rest on its line.
	indented bool
}

// word is a name and its place.
type word struct {
	text string
	at   position
}

func (r *reader) addText(name, source string) error {
	s := scanner{text.Newlines(source), position{name, 1, 1}, true}
	r.expect(min(strings.Count(source, "("), len(source)/len("Syscall(a)")))
	for {
		if err := s.skip(); err != nil || s.rest == "" {
			return err
		}
		if err := r.statement(&s); err != nil {
			return err
		}
	}
}

const keywords = "Module, Function, Syscall or FunctionOrSyscall"

func (r *reader) statement(s *scanner) error {
	keyword, err := s.word(keywords)
	if err != nil {
		return err
	}
	var args [3]word
	switch keyword.text {
	case "Module":
		if err = s.arguments(args[:2], 1, "a module name", "a file name"); err == nil {
			err = r.spend(args[0].at, args[0].text, args[1].text)
		}
		if err == nil {
			_, err = r.declare(args[0].text, args[1].text, args[0].at)
		}
		return err
	case "Syscall":
		err = s.arguments(args[1:2], 1, "a system call's name")
	case "Function", "FunctionOrSyscall":
		err = s.arguments(args[:], 2, "a module name", "a function name", "a version")
	case "GROUP", "INPUT", "OUTPUT_FORMAT":
		err = keyword.at.errorf("this is a linker script; name the shared library that it lists")
	default:
		err = keyword.at.errorf("expected %s, found %s", keywords, brief(keyword.text))
	}
	if err == nil {
		err = r.spend(args[1].at, args[1].text, args[2].text)
	}
	if err != nil {
		return err
	}
	f := function{
		name: r.names.Keep(args[1].text), version: r.names.Keep(args[2].text),
		orSyscall: keyword.text == "FunctionOrSyscall", at: args[1].at,
	}
	if args[0].text != "" {
		if f.module, err = r.module(args[0].text, args[0].at); err != nil {
			return err
		}
	}
	return r.addFunction(f)
}

// arguments reads a list in parentheses, of which the first few are required.
func (s *scanner) arguments(args []word, required int, what ...string) (err error) {
	opener := "("
	for i := range args {
		if err := s.skip(); err != nil {
			return err
		}
		if i >= required && !strings.HasPrefix(s.rest, ",") {
			break
		}
		if err := s.punctuation(opener, what[i]); err != nil {
			return err
		}
		if args[i], err = s.word(what[i]); err != nil {
			return err
		}
		opener = ","
	}
	if err := s.punctuation(")", ""); err != nil {
		return err
	}
	if err = s.skip(); strings.HasPrefix(s.rest, ";") { // a habit of C that does no harm
		s.take(1)
	}
	return err
}

func (s *scanner) punctuation(mark, then string) error {
	if err := s.skip(); err != nil {
		return err
	}
	switch {
	case strings.HasPrefix(s.rest, mark):
		s.take(1)
		return nil
	case then != "":
		return s.unexpected("'" + mark + "' and " + then)
	}
	return s.unexpected("'" + mark + "'")
}

// word reads a bare word, or a string for a name that has other characters.
func (s *scanner) word(what string) (word, error) {
	if err := s.skip(); err != nil {
		return word{}, err
	}
	w := word{at: s.at}
	if n := bareLength(s.rest); n > 0 {
		w.text = s.take(n)
	} else if quoted, err := strconv.QuotedPrefix(s.rest); err == nil && quoted[0] == '"' {
		w.text, _ = strconv.Unquote(s.take(len(quoted)))
	} else {
		return w, s.unexpected(what)
	}
	if w.text == "" || len(w.text) > maxName || strings.Contains(w.text, "\x00") {
		return w, w.at.errorf("expected %s, of 1 to %d bytes and without NUL, found %s", what, maxName, brief(w.text))
	}
	return w, nil
}

// bareLength returns the length of the bare word that s starts with.
func bareLength(s string) int {
	for i := range len(s) {
		switch c := s[i]; {
		case text.InIdentifier(c), c == '$', c == '.', c == '+', c == '-':
		case c == '/' && !strings.HasPrefix(s[i:], "//") && !strings.HasPrefix(s[i:], "/*"):
		default:
			return i
		}
	}
	return len(s)
}

func (s *scanner) unexpected(what string) error {
	if s.rest == "" {
		return s.at.errorf("expected %s, found the end of the file", what)
	}
	_, size := utf8.DecodeRuneInString(s.rest)
	return s.at.errorf("expected %s, found %s", what, brief(s.rest[:max(size, bareLength(s.rest))]))
}

func brief(s string) string {
	if len(s) > 60 {
		s = s[:60] + "..."
	}
	return "'" + text.Printable(s) + "'"
}

// take consumes n bytes that hold no line break.
func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest, s.indented = s.rest[n:], false
	s.at.column += int32(utf8.RuneCountInString(taken))
	return taken
}

// skip passes white space, comments and # lines.
func (s *scanner) skip() error {
	for inDirective := false; s.rest != ""; {
		c, size := utf8.DecodeRuneInString(s.rest)
		switch {
		case c == '/' && strings.HasPrefix(s.rest, "/*"):
			end := strings.Index(s.rest[2:], "*/")
			if end < 0 {
				return s.at.errorf("this comment never ends")
			}
			s.pass(end + 4)
		case c == '/' && strings.HasPrefix(s.rest, "//"):
			line, _, _ := strings.Cut(s.rest, "\n")
			s.pass(len(line))
		case inDirective && strings.HasPrefix(s.rest, "\\\n"):
			s.pass(2)
		case c == '\n':
			s.pass(1)
			inDirective, s.indented = false, true
		case c == '#' && s.indented, inDirective, unicode.IsSpace(c), c == '\ufeff':
			inDirective = inDirective || c == '#'
			s.rest = s.rest[size:]
			s.at.column++
		default:
			return nil
		}
	}
	return nil
}

// pass consumes n bytes that count as blank.
func (s *scanner) pass(n int) {
	passed := s.rest[:n]
	s.rest = s.rest[n:]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		s.at.line, s.at.column = s.at.line+int32(strings.Count(passed, "\n")), 1
		passed = passed[last+1:]
	}
	s.at.column += int32(utf8.RuneCountInString(passed))
}
