// Package text holds the rules that all of tenon's messages, tables, generated C and
// line-based inputs share.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable escapes whatever a terminal would act on rather than show. Every
// name taken from an input goes through it on its way into a message.
func Printable(s string) string {
	if isPlainASCII(s) || utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return s
	}
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func isPlainASCII(s string) bool {
	for i := range len(s) {
		if s[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

// Printablef formats a message in which any string may come from an input.
func Printablef(format string, args ...any) string { return Printable(fmt.Sprintf(format, args...)) }

// ErrorIn returns an error that starts with a file's name.
func ErrorIn(name, format string, args ...any) error {
	return fmt.Errorf("%s: %w", Printable(name), fmt.Errorf(format, args...))
}

// Count returns "1 symbol" or "2 symbols".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Some lists the first few of some words, as in "a, b and 3 more".
func Some(words []string, named int) string {
	if len(words) > named+1 {
		words = append(words[:named:named], strconv.Itoa(len(words)-named)+" more")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}
