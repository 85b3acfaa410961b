// Package symlist reads the text files that list symbols: nm's output, System.map, and
// plain lists of names.
package symlist

import (
	"slices"
	"strings"

	"tenon/internal/text"
)

// Symbols visits each defined symbol in lines of "ADDRESS [SIZE] TYPE NAME", with the number of
// its line. Trailing is set if more follows, as a module's name does in /proc/kallsyms.
func Symbols(file, content string, visit func(number int, s Symbol, trailing bool) error) error {
	var buffer [5]string
	for number, line := range text.Lines(content) {
		fields := Fields(line, buffer[:0])
		isUndefined := len(fields) == 2 && len(fields[0]) == 1
		isHeading := strings.HasSuffix(line, ":") // nm's, for a file
		if isUndefined || isHeading || line[0] == '#' {
			continue
		}
		if len(fields) > 3 && len(fields[1]) > 1 {
			fields = slices.Delete(fields, 1, 2)
		}
		address, ok := text.Hex(fields[0])
		if !ok || len(fields) < 3 || len(fields[1]) != 1 {
			return text.Malformed(file, number, line, "an address in hexadecimal, a type letter and a name")
		}
		if err := visit(number, Symbol{fields[2], address, fields[1][0]}, len(fields) > 3); err != nil {
			return err
		}
	}
	return nil
}

// Names visits each name in a list, which valid must accept. A line is a name, a [heading] or
// a row of a Module.symvers, and # starts a comment.
func Names(file, content string, valid func(string) bool, visit func(number int, name string) error) error {
	var buffer [3]string
	for number, line := range text.Entries(content) {
		if line[0] == '[' && strings.HasSuffix(line, "]") {
			continue
		}
		name := line
		if fields := Fields(line, buffer[:0]); len(fields) == 3 {
			if _, isCRC := text.Hex(fields[0]); isCRC {
				name = fields[1]
			}
		}
		if !valid(name) {
			return text.Malformed(file, number, line, "a symbol's name, a [heading] or a row of Module.symvers")
		}
		if err := visit(number, name); err != nil {
			return err
		}
	}
	return nil
}

// Fields appends to fields the words of a line, as many as it has room for.
func Fields(line string, fields []string) []string {
	for i := 0; i < len(line) && len(fields) < cap(fields); i++ {
		start := i
		for i < len(line) && line[i] != '\t' && line[i] != ' ' {
			i++
		}
		if i > start {
			fields = append(fields, line[start:i])
		}
	}
	return fields
}
