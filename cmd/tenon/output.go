package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"tenon/internal/text"
)

// printError and printNote are the ways in which a diagnostic reaches the user.
func printError(err error)  { printDiagnostic(errorPrefix(), err.Error()) }
func printNote(note string) { printDiagnostic("tenon:", note) }

// asFlags turns the options that a library's message names into the flags that set them.
var asFlags = strings.NewReplacer(
	"Options.Compiler", "--cc",
	"Options.Context", "--context",
	"Options.Exports", "--exports",
	"Options.Target", "--target",
	"Options.SyscallABI", "--syscall-abi",
	"Options.SyscallHeader", "--syscall-header",
	"Options.Entry", "--entry",
	"Program.Entry", "--entry",
	"Options.Only", "--only",
	"Options.LibraryDirs", "-L",
	"tenon.ReadHostAt", "--symbols FILE@ADDR",
	"tenon.WithProvided", "--provided",
	"flat.Compile", "tenon flat -c",
).Replace

func printDiagnostic(prefix, message string) {
	lines := strings.Split(strings.TrimSuffix(asFlags(message), "\n"), "\n")
	for i, line := range lines {
		lines[i] = text.Printable(line)
	}
	fmt.Fprintln(os.Stderr, prefix, strings.Join(lines, "\n"))
}

// printResults buffers standard output, and reports a failure to write it.
func printResults(write func(w io.Writer)) error {
	w := bufio.NewWriterSize(os.Stdout, 64<<10)
	write(w)
	return w.Flush()
}

func printJSON(v any) error { return writeJSON(os.Stdout, v) }

func writeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// printEach prints the errors that are not nil, and returns errReported if there is one.
func printEach(errs []error) (outcome error) {
	for _, err := range errs {
		if err != nil {
			printError(err)
			outcome = errReported
		}
	}
	return outcome
}

// writeFields lists those of some names and values that have a value.
func writeFields(w io.Writer, fields [][2]string) {
	lines := text.Table{Indent: "  "}
	for _, field := range fields {
		if field[1] != "" {
			lines.Add(field[:]...)
		}
	}
	lines.Write(w)
}

// when returns a word if it holds, and otherwise "".
func when(holds bool, word string) string {
	if holds {
		return word
	}
	return ""
}
