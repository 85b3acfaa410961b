package syslib

// Some libraries are linker scripts that only name other files.

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"tenon/internal/object"
	"tenon/internal/text"
)

const longestScript, deepestScript = 64 << 10, 4

var scriptToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)/\*.*?\*/|"[^"]*"|[()]|[^\s(),;"]+`)
})

// ScriptInputs returns what the INPUT and GROUP commands of a linker script list. It
// returns nil for any other file, and for a script that does more than that.
func ScriptInputs(data []byte) (inputs []string) {
	if object.IsELF(data) || object.IsArchive(data) || len(data) > longestScript {
		return nil
	}
	depth, lists := 0, false
	for _, token := range scriptToken().FindAllString(text.Decode(data), -1) {
		switch {
		case strings.HasPrefix(token, "/*") || token == "AS_NEEDED":
		case token == "(":
			depth++
		case token == ")":
			depth--
		case depth > 0 && lists:
			inputs = append(inputs, strings.Trim(token, `"`))
		case depth > 0:
		case token == "INPUT" || token == "GROUP":
			lists = true
		case token == "OUTPUT_FORMAT" || token == "OUTPUT_ARCH":
			lists = false
		default:
			return nil
		}
	}
	return inputs
}

// Expand returns the files that the script at a path stands for, or else that path.
func Expand(path string, dirs []string) ([]string, error) { return expand(path, dirs, 0) }

func expand(path string, dirs []string, depth int) (paths []string, err error) {
	var inputs []string
	err = object.WithFile(path, func(data []byte) error {
		inputs = ScriptInputs(data)
		return nil
	})
	if err != nil || inputs == nil {
		return []string{path}, err
	}
	if depth == deepestScript || len(inputs) > 32 {
		return nil, text.ErrorIn(path, "is a linker script that includes itself, or lists too many files")
	}
	for _, input := range inputs {
		name, isLibrary := strings.CutPrefix(input, "-l")
		folders := dirs
		if !isLibrary {
			name, folders = ":"+input, slices.Concat([]string{object.Beside(path, "."), ""}, dirs)
		}
		if strings.HasPrefix(input, "/") {
			folders = nil
		}
		found, err := find(name, folders, depth+1)
		if err != nil {
			return nil, text.ErrorIn(path, "is a linker script: %w", err)
		}
		paths = append(paths, found...)
	}
	return paths, nil
}
