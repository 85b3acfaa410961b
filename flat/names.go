package flat

import (
	_ "embed"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// ReadNames reads symbol names for [Options]. Each file is a Module.symvers, or a
// list with a name on each line, in which # starts a comment. The result is nil only
// without files, so an empty file stands for a host that offers nothing.
func ReadNames(paths ...string) (names []string, err error) {
	for _, path := range paths {
		err := object.WithFile(path, func(data []byte) error {
			names, err = appendNames(names, path, string(data))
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
	for number, line := range text.Entries(content) {
		fields := strings.Fields(line)
		if len(fields) >= 3 && strings.HasPrefix(strings.ToLower(fields[0]), "0x") {
			fields = fields[1:2]
		}
		if len(fields) > 1 || !isSymbolName(fields[0]) {
			return nil, text.Malformed(file, number, line, "a symbol's name or a line of a Module.symvers")
		}
		names = append(names, fields...)
	}
	return names, nil
}

func isSymbolName(s string) bool {
	return (s[0] < '0' || s[0] > '9') && text.Printable(s) == s && !strings.ContainsAny(s, `,;"'()`)
}
