// Package text holds the few rules that all of tenon's messages and line-based
// inputs share.
package text

import (
	"fmt"
	"iter"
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

// Lines yields each line that is not blank, with its number. A byte-order mark,
// line endings and surrounding white space are dropped.
func Lines(s string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(Newlines(strings.TrimPrefix(s, "\ufeff"))) {
			number++
			if line = strings.TrimSpace(line); line != "" && !yield(number, line) {
				return
			}
		}
	}
}

// Newlines ends each line with a line feed alone. A C compiler takes a carriage
// return, with or without one, for a line's end too.
func Newlines(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}
