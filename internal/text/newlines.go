package text

import "strings"

// Newlines ends each line with a line feed alone. A C compiler takes a carriage
// return, with or without one, for a line's end too.
func Newlines(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
}
