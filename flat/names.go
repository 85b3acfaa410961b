package flat

import (
	_ "embed"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
)

// ReadNames reads symbol names for [Options]. Each file is a Module.symvers, or a
// list with a name on each line, in which # starts a comment. The result is nil only
// without files, so an empty file stands for a host that offers nothing.
func ReadNames(paths ...string) (names []string, err error) {
	for _, path := range paths {
		err := object.WithFile(path, func(data []byte) error {
			names, err = appendNames(names, path, text.Decode(data))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func appendNames(names []string, file, content string) ([]string, error) {
	names = slices.Grow(names, 1) // not nil
	err := symlist.Names(file, content, isSymbolName, func(_ int, name string) error {
		names = append(names, name)
		return nil
	})
	return names, err
}

func isSymbolName(s string) bool {
	return (s[0] < '0' || s[0] > '9') && text.Printable(s) == s && !strings.ContainsAny(s, ` ,;"'()`)
}
