package stubs

import (
	"cmp"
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

// An argument is a place in a statement.
type argument uint8

const (
	moduleName argument = iota
	fileName
	functionName
	syscallName
	aliasName
	syscallNumber
	versionName
	argumentKinds
)

var argumentNames = [argumentKinds]string{
	"a module name", "a file name", "a function name", "a system call's name",
	"the name to look up", "a system call's number", "a version",
}

// A form is a kind of statement. Its first few arguments are required.
type form struct {
	required                   int
	arguments                  []argument
	orSyscall, isOld, isKernel bool
}

// forms holds the statements. libps4's AndKernelFunction kinds are read as it reads
// them for a program that stays in user mode.
var forms = func() map[string]*form {
	function := []argument{moduleName, functionName, versionName}
	forms := map[string]*form{
		"Module":            {required: 1, arguments: []argument{moduleName, fileName}},
		"Function":          {required: 2, arguments: function},
		"FunctionOrSyscall": {required: 2, arguments: function, orSyscall: true},
		"OldVersion":        {required: 3, arguments: function, isOld: true},
		"FunctionNamed":     {required: 3, arguments: []argument{moduleName, functionName, aliasName, versionName}},
		"Syscall":           {required: 1, arguments: []argument{syscallName}},
		"SyscallNamed":      {required: 2, arguments: []argument{syscallName, syscallNumber}},
		"KernelFunction":    {required: 1, arguments: []argument{functionName}, isKernel: true},
	}
	for _, name := range []string{"Function", "Syscall", "FunctionOrSyscall"} {
		forms[name+"AndKernelFunction"] = forms[name]
	}
	return forms
}()

func (r *reader) statement(s *scanner) error {
	keyword, err := s.word(keywords)
	if err != nil {
		return err
	}
	form := forms[strings.TrimPrefix(keyword.text, "PS4")]
	switch {
	case keyword.text == "GROUP" || keyword.text == "INPUT" || keyword.text == "OUTPUT_FORMAT":
		return keyword.at.errorf("this is a linker script; name the shared library that it lists")
	case form == nil:
		return keyword.at.errorf("expected %s, found %s", keywords, brief(keyword.text))
	}
	var args [argumentKinds]word
	if err := s.arguments(&args, form); err != nil {
		return err
	}
	module, name := &args[moduleName], &args[functionName]
	if name.text == "" {
		name = &args[syscallName]
	}
	if name.text == "" {
		_, err := r.declare(module.text, args[fileName].text, module.at)
		return err
	}
	alias := cmp.Or(args[aliasName].text, args[syscallNumber].text)
	version := args[versionName].text
	if err := r.spend(name.at, name.text, alias+version); err != nil {
		return err
	}
	f := function{
		name: r.names.Keep(name.text), version: r.names.Keep(version), alias: r.names.Keep(alias),
		orSyscall: form.orSyscall, isOld: form.isOld, at: name.at,
	}
	if form.isKernel {
		r.leftOut = append(r.leftOut, Omission{f.name, IsKernel})
		return nil
	}
	if module.text != "" {
		if f.module, err = r.module(module.text, module.at); err != nil {
			return err
		}
	}
	return r.addFunction(f)
}

// arguments reads a list in parentheses.
func (s *scanner) arguments(args *[argumentKinds]word, f *form) (err error) {
	opener := "("
	for i, kind := range f.arguments {
		if err := s.skip(); err != nil {
			return err
		}
		if i >= f.required && !strings.HasPrefix(s.rest, ",") {
			break
		}
		if err := s.punctuation(opener, argumentNames[kind]); err != nil {
			return err
		}
		if args[kind], err = s.word(argumentNames[kind]); err != nil {
			return err
		}
		opener = ","
	}
	if err := s.punctuation(")", ""); err != nil {
		return err
	}
	err = s.skip()
	if strings.HasPrefix(s.rest, ";") { // a habit of C that does no harm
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
	return w, w.check(what)
}

func (w word) check(what string) error {
	if w.text == "" || len(w.text) > maxName || strings.Contains(w.text, "\x00") {
		return w.at.errorf("expected %s, of 1 to %d bytes and without NUL, found %s", what, maxName, brief(w.text))
	}
	return nil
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
	if s.rest != "" && s.rest[0] > '#' && s.rest[0] != '/' && s.rest[0] < utf8.RuneSelf { // the usual case
		return nil
	}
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
		case c == '#' && s.indented, inDirective, isBlank(c):
			inDirective = inDirective || c == '#'
			s.rest = s.rest[size:]
			s.at.column++
		default:
			return nil
		}
	}
	return nil
}

func isBlank(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' }

// pass consumes n bytes that count as blank.
func (s *scanner) pass(n int) {
	passed := s.rest[:n]
	s.rest = s.rest[n:]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		s.at.line += int32(strings.Count(passed, "\n"))
		s.at.column = 1
		passed = passed[last+1:]
	}
	s.at.column += int32(utf8.RuneCountInString(passed))
}
