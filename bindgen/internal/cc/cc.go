// Package cc runs a C compiler that takes GCC's flags.
package cc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/ledger"
)

// Compiler is a command with its first arguments.
type Compiler []string

// With returns the compiler with more arguments.
func (c Compiler) With(args ...string) Compiler { return slices.Concat(c, args) }

// Error is a run that failed.
type Error struct{ Program, Message string }

func (e *Error) Error() string { return fmt.Sprintf("%s failed:\n%s", e.Program, e.Message) }

// Run returns what the command prints, given some standard input.
func (c Compiler) Run(input string) (stdout, stderr string, err error) {
	var out, messages bytes.Buffer
	cmd := exec.Command(c[0], c[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &messages
	cmd.Env = append(os.Environ(), "LC_ALL=C") // since its messages are read
	err = cmd.Run()
	if errors.As(err, new(*exec.ExitError)) {
		err = &Error{c[0], strings.TrimSpace(messages.String())}
	}
	return out.String(), messages.String(), err
}

// Preprocess returns a source with its headers and macros expanded.
func (c Compiler) Preprocess(source string) ([]byte, error) {
	out, _, err := c.With("-E", "-xc", "-").Run(source)
	return []byte(out), err
}

// Compile returns the object for a source.
func (c Compiler) Compile(source string) ([]byte, error) { return c.With("-xc", "-").object(source) }

// CompileFile returns the object for a file, in the language that its name tells.
func (c Compiler) CompileFile(path string) ([]byte, error) {
	if !filepath.IsAbs(path) && strings.IndexAny(path, "-@") == 0 {
		path = "./" + path
	}
	return c.With(path).object("")
}

func (c Compiler) object(input string) ([]byte, error) {
	dir, remove, err := ledger.TemporaryFolder("tenon-bind")
	if err != nil {
		return nil, err
	}
	defer remove()
	path := filepath.Join(dir, "out.o")
	if _, _, err := c.With("-c", "-fno-lto", "-o", path).Run(input); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Locate returns the path of one of the target's libraries, or "".
func (c Compiler) Locate(file string) string {
	out, _, err := c.With("-print-file-name=" + file).Run("")
	dir, name := filepath.Split(strings.TrimSpace(out))
	if err != nil || dir == "" {
		return ""
	}
	if short, err := filepath.EvalSymlinks(dir); err == nil { // without all its ".."
		dir = short
	}
	return filepath.Join(dir, name)
}

// SystemFolders returns where the compiler looks for headers.
func (c Compiler) SystemFolders() ([]string, error) {
	_, log, err := c.With("-E", "-v", "-xc", "-").Run("")
	_, list, _ := strings.Cut(log, "#include <...> search starts here:\n")
	list, _, _ = strings.Cut(list, "End of search list.")
	var folders []string
	for line := range strings.Lines(list) {
		folders = append(folders, strings.TrimSpace(line))
	}
	return folders, err
}
