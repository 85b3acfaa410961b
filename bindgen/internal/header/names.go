package header

// Debug information has nothing on a function that is only declared. So this file picks out the
// names that declarations introduce, and the compiler is then asked what each one is.

import (
	"slices"
	"strings"
)

// declaration is what the tokens tell of one name.
type declaration struct {
	name       string
	parameters []string
	tokens     []token
	// attributes are the words that have been taken out of the tokens.
	attributes []token
}

func hasWord(tokens []token, words ...string) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return slices.Contains(words, t.text) })
}

// isOneOf matches a keyword, with or without the underscores of GNU C.
func isOneOf(t token, keywords string) bool {
	word := t.text
	if strings.HasPrefix(word, "__") {
		word = strings.Trim(word, "_")
	}
	return t.isName() && strings.Contains(keywords, " "+word+" ")
}

const (
	annotations = " attribute asm declspec _Alignas _Static_assert "
	qualifiers  = " typedef extern static register inline extension const volatile restrict _Noreturn _Atomic " +
		"_Thread_local _Nonnull _Nullable _Null_unspecified "
	basicTypes = " void char short int long float double signed unsigned _Bool _Complex int128 typeof " +
		"_Float16 _Float32 _Float64 _Float128 _Float32x _Float64x "
	tagged = " struct union enum "
)

func isAnnotation(t token) bool { return t.text != "attribute" && isOneOf(t, annotations) }

func isQualifier(t token) bool {
	return t.text == "__thread" || t.text != "extension" && isOneOf(t, qualifiers)
}

// declarations returns those at file scope.
func declarations(tokens []token) (found []*declaration) {
	var current, attributes []token
	for i := 0; i < len(tokens); {
		t, next := tokens[i], groupEnd(tokens, i)
		isBody := t.text == "{" && len(current) > 0 && current[len(current)-1].text == ")"
		if t.text != ";" && !isBody {
			if isAnnotation(t) {
				next = groupEnd(tokens, next)
			}
			current, attributes = separate(current, attributes, tokens[i:next])
			i = next
			continue
		}
		for n, part := range splitCommas(current) {
			if at := declaredName(part, n > 0); at >= 0 {
				found = append(found, &declaration{part[at].text, parameterNames(part[at+1:]), current, attributes})
			}
		}
		current, attributes, i = nil, nil, next
	}
	return found
}

// separate adds tokens to a declaration, or to its attributes.
func separate(plain, attributes, tokens []token) ([]token, []token) {
	for i := 0; i < len(tokens); i++ {
		if isAnnotation(tokens[i]) {
			end := groupEnd(tokens, i+1)
			attributes, i = append(attributes, tokens[i:end]...), end-1
		} else {
			plain = append(plain, tokens[i])
		}
	}
	return plain, attributes
}

// declaredName returns the index of the first name that comes after a type, or -1.
func declaredName(tokens []token, typed bool) int {
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		opens := i+1 < len(tokens) && tokens[i+1].text == "("
		switch {
		case opens && isOneOf(t, " typeof _Atomic "):
			typed, i = true, groupEnd(tokens, i+1)-1
		case t.text == "{" || t.text == "[":
			i = groupEnd(tokens, i) - 1
		case t.text == ")":
			return -1
		case !t.isName() || isQualifier(t) || i > 0 && isOneOf(tokens[i-1], tagged):
		case !typed || isOneOf(t, basicTypes) || isOneOf(t, tagged):
			typed = true
		default:
			return i
		}
	}
	return -1
}

// parameterNames reads the list that follows a function's name. An unnamed one is "".
func parameterNames(rest []token) (names []string) {
	for len(rest) > 0 && rest[0].text == ")" {
		rest = rest[1:]
	}
	if len(rest) < 2 || rest[0].text != "(" {
		return nil
	}
	for _, parameter := range splitCommas(rest[1:max(groupEnd(rest, 0)-1, 1)]) {
		name := ""
		if at := declaredName(parameter, false); at >= 0 {
			name = parameter[at].text
		}
		names = append(names, name)
	}
	return names
}

// text returns the declaration as C spells it.
func (d *declaration) text() string {
	return spell(slices.DeleteFunc(slices.Clone(d.tokens), func(t token) bool { return t.text == "extern" })) + ";"
}

// comment returns what the header says of the declaration.
func (d *declaration) comment() string {
	first, last := d.tokens[0], d.tokens[len(d.tokens)-1]
	if last.file != first.file {
		last = first
	}
	return first.file.commentOn(first.line, last.line)
}
