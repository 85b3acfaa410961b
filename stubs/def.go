package stubs

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"tenon/internal/text"
)

// A module-definition file lists a library's exports, one to a line:
//
//	LIBRARY libz.so.1
//	EXPORTS
//	    NAME [= INTERNAL] [== ALIAS] [@ORDINAL] [NONAME] [PRIVATE] [DATA]  ; a comment

// defSection says what the lines after a statement hold.
type defSection uint8

const (
	noSection defSection = iota
	exportsSection
	skippedSection
)

// defStatements maps each keyword to the section that it starts.
var defStatements = map[string]defSection{
	"LIBRARY": noSection, "NAME": noSection, "DESCRIPTION": noSection, "VERSION": noSection,
	"HEAPSIZE": noSection, "STACKSIZE": noSection, "STUB": noSection, "CODE": noSection, "DATA": noSection,
	"EXPORTS": exportsSection, "IMPORTS": skippedSection, "SECTIONS": skippedSection, "SEGMENTS": skippedSection,
}

// isDef reports whether a text starts as only a module-definition file can.
func isDef(source string) bool {
	source = strings.TrimLeftFunc(source, isBlank)
	_, isStatement := defStatements[source[:bareLength(source)]]
	return isStatement || strings.HasPrefix(source, ";")
}

// defReader reads one such file. Its module is declared last, since LIBRARY may come late.
type defReader struct {
	*reader
	section defSection
	library word
	exports int
}

func (r *reader) addDef(name, source string) error {
	source = text.Newlines(source)
	r.expect(min(strings.Count(source, "\n"), len(source)/len("\tabc\n")))
	d := defReader{reader: r}
	first, at := len(r.functions), position{name, 0, 1}
	for line := range strings.SplitSeq(source, "\n") {
		at.line++
		if err := d.line(&defLine{line, at}); err != nil {
			return err
		}
	}
	if d.exports == 0 {
		return position{file: name}.errorf("exports nothing; list the functions under EXPORTS")
	}
	file := cmp.Or(d.library.text, strings.TrimSuffix(filepath.Base(name), ".def"))
	base, _ := stem(file)
	base = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(base, ".dll"), ".DLL"), file)
	if base == file {
		file = "" // the back end adds its extension
	}
	if base == "" {
		return position{file: name}.errorf("has no LIBRARY statement, and no name that could stand for one")
	}
	m, err := r.declare(base, file, cmp.Or(d.library.at, position{file: name}))
	for i := range r.functions[first:] {
		r.functions[first+i].module = m
	}
	return err
}

func (d *defReader) line(l *defLine) error {
	l.skip()
	if l.rest == "" {
		return nil
	}
	keyword := l.rest[:defWordLength(l.rest)]
	statement, _, _ := strings.Cut(keyword, ":") // STUB:file
	section, isStatement := defStatements[statement]
	if isStatement {
		l.take(len(keyword))
		d.section = section
	}
	switch {
	case keyword == "LIBRARY" || keyword == "NAME":
		return d.libraryName(l)
	case d.section == exportsSection && l.rest != "":
		return d.export(l)
	case d.section == noSection && !isStatement:
		return l.unexpected("LIBRARY, EXPORTS or another statement of a .def file")
	}
	return nil
}

// libraryName reads what follows LIBRARY. A base address means nothing to a stub.
func (d *defReader) libraryName(l *defLine) (err error) {
	if l.rest == "" || l.accept("BASE=") {
		return nil
	}
	if d.library.text != "" {
		return l.at.errorf("the library was already named at %v", d.library.at)
	}
	if d.library, err = l.word("the library's name"); err != nil {
		return err
	}
	if l.rest != "" && !l.accept(",") && !l.accept("BASE") {
		return l.unexpected("BASE or the end of the line")
	}
	return nil
}

func (d *defReader) export(l *defLine) error {
	name, err := l.word("an export's name")
	var alias word
	var reason Reason
	for err == nil && l.rest != "" {
		switch {
		case l.accept("=="):
			alias, err = l.word("the name to look up")
		case l.accept("="): // the library's own name for it, or where it forwards to
			_, err = l.word("an internal name")
		case l.accept("@"):
			err = l.ordinal()
		default:
			reason, err = l.attribute()
		}
	}
	if err == nil {
		err = d.spend(name.at, name.text, alias.text)
	}
	if err != nil {
		return err
	}
	d.exports++
	f := function{name: d.names.Keep(name.text), alias: d.names.Keep(alias.text), at: name.at}
	switch reason {
	case "":
		return d.addFunction(f)
	case IsData:
		d.leftOut = append(d.leftOut, omitData(f.name))
	default:
		d.leftOut = append(d.leftOut, Omission{f.name, reason})
	}
	return nil
}

// defLine is what is left of a line.
type defLine struct {
	rest string
	at   position
}

// skip passes blanks and a comment.
func (l *defLine) skip() {
	rest := strings.TrimLeftFunc(l.rest, isBlank)
	l.at.column += int32(utf8.RuneCountInString(l.rest[:len(l.rest)-len(rest)]))
	l.rest = rest
	if strings.HasPrefix(rest, ";") {
		l.rest = ""
	}
}

func (l *defLine) take(n int) {
	l.at.column += int32(utf8.RuneCountInString(l.rest[:n]))
	l.rest = l.rest[n:]
	l.skip()
}

func (l *defLine) accept(mark string) bool {
	found := strings.HasPrefix(l.rest, mark)
	if found {
		l.take(len(mark))
	}
	return found
}

// defWordLength returns the length of the unquoted word that s starts with.
func defWordLength(s string) int {
	for i := range len(s) {
		switch c := s[i]; {
		case c <= ' ', c == '=', c == ';', c == ',', c == '"':
			return i
		case c >= utf8.RuneSelf:
			if r, _ := utf8.DecodeRuneInString(s[i:]); isBlank(r) {
				return i
			}
		}
	}
	return len(s)
}

// word reads a name, which may be in double quotes. There are no escapes.
func (l *defLine) word(what string) (word, error) {
	length := defWordLength(l.rest)
	w := word{l.rest[:length], l.at}
	if quoted, isQuoted := strings.CutPrefix(l.rest, `"`); isQuoted {
		var isClosed bool
		if w.text, _, isClosed = strings.Cut(quoted, `"`); !isClosed {
			return w, l.at.errorf("this string never ends")
		}
		length = len(w.text) + len(`""`)
	}
	if length == 0 {
		return w, l.unexpected(what)
	}
	l.take(length)
	return w, w.check(what)
}

func (l *defLine) ordinal() error {
	length := defWordLength(l.rest)
	if _, err := strconv.ParseUint(l.rest[:length], 0, 32); err != nil {
		return l.unexpected("an ordinal")
	}
	l.take(length)
	return nil
}

// attribute reads a word that keeps an export from having a stub, and says why.
func (l *defLine) attribute() (reason Reason, err error) {
	length := defWordLength(l.rest)
	switch strings.ToUpper(l.rest[:length]) {
	case "DATA", "CONSTANT":
		reason = IsData
	case "NONAME":
		reason = HasNoName
	case "PRIVATE":
		reason = IsPrivate
	default:
		return "", l.unexpected("=, ==, @, NONAME, PRIVATE, DATA or the end of the line")
	}
	l.take(length)
	return reason, nil
}

func (l *defLine) unexpected(what string) error {
	if l.rest == "" {
		return l.at.errorf("expected %s, found the end of the line", what)
	}
	return l.at.errorf("expected %s, found %s", what, brief(l.rest[:max(1, defWordLength(l.rest))]))
}
