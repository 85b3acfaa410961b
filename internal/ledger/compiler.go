package ledger

import (
	"os"
	"path/filepath"
	"strings"
)

// TemporaryFolder is Temporary for a new folder in the system's place for those.
func TemporaryFolder(prefix string) (path string, remove func(), err error) {
	return Temporary(func() (string, error) { return os.MkdirTemp("", prefix) })
}

// Compiling calls compile with flags for gcc or clang, and notes the headers that those say they have read.
func Compiling(compile func(flags []string) error) error {
	if !kept.Load() {
		return compile(nil)
	}
	folder, remove, err := TemporaryFolder("tenon-headers")
	if err != nil {
		return err
	}
	defer remove()
	rule := filepath.Join(folder, "rule")
	err = compile([]string{"-MD", "-MT", "x", "-MF", rule})
	content, _ := os.ReadFile(rule) // plain assembly has none
	Read(prerequisites(string(content))...)
	return err
}

// prerequisites reads a rule for make whose target is x.
func prerequisites(rule string) []string {
	const space = "\x00"
	unescape := strings.NewReplacer("\\\r\n", " ", "\\\n", " ", `\ `, space, `\#`, "#", "$$", "$")
	paths := strings.FieldsFunc(unescape.Replace(strings.TrimPrefix(rule, "x:")), func(c rune) bool {
		return c == ' ' || c == '\n' || c == '\r'
	})
	for i := range paths {
		paths[i] = strings.ReplaceAll(paths[i], space, " ")
	}
	return paths
}
