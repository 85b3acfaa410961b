package text

import (
	"iter"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a copy of a text file in UTF-8, without a byte-order mark. With one, it may be in UTF-16.
func Decode(file []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // it replaces what is invalid
	return unsafe.String(unsafe.SliceData(decoded), len(decoded))
}

// Lines yields each line that is not blank, with its number. Line endings
// and surrounding white space are dropped.
func Lines(s string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(Newlines(s)) {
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

// Entries is Lines for a list in which # starts a comment.
func Entries(s string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for number, line := range Lines(s) {
			line, _, _ = strings.Cut(line, "#")
			if line = strings.TrimSpace(line); line != "" && !yield(number, line) {
				return
			}
		}
	}
}

// Hex reads a hexadecimal number, in either case and with or without 0x.
func Hex(s string) (uint64, bool) {
	if len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' {
		s = s[2:]
	}
	n, err := strconv.ParseUint(s, 16, 64)
	return n, err == nil
}

// Malformed returns the error for a line of a file that cannot be read.
func Malformed(file string, number int, line, expected string) error {
	return ErrorIn(file+":"+strconv.Itoa(number), "expected %s, found %.60q", expected, line)
}
