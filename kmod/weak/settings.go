package weak

import (
	"os"
	"path"
	"regexp"
	"strings"
	"sync"

	"tenon/internal/text"
	"tenon/kmod"
)

// readText returns a file in the root, or "" if it cannot be read.
func readText(root *kmod.Root, inRoot string) string {
	host, err := root.Resolve(inRoot)
	if info, statErr := os.Stat(host); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := os.ReadFile(host)
	return string(data)
}

func exists(root *kmod.Root, inRoot string) bool {
	host, err := root.Resolve(inRoot)
	if err == nil {
		_, err = os.Stat(host)
	}
	return err == nil
}

// list returns the paths in the root of those entries of a folder that end in a suffix.
func list(root *kmod.Root, dir, suffix string) (paths []string) {
	host, _ := root.Resolve(dir)
	entries, _ := os.ReadDir(host)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, path.Join(dir, entry.Name()))
		}
	}
	return paths
}

// settings are the variables that some shell scripts assign. The scripts are never run, so
// an assignment counts even where it is under a condition.
type settings map[string]string

var assignment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*(?:export +)?([\w\[\]]+)(\+?)=(?:"([^"]*)"|'([^']*)'|([^\s;]*))`)
})

func readSettings(root *kmod.Root, files ...string) settings {
	s := settings{}
	for _, file := range files {
		content := text.Newlines(strings.TrimPrefix(readText(root, file), "\ufeff"))
		for _, m := range assignment().FindAllStringSubmatch(strings.ReplaceAll(content, "\\\n", ""), -1) {
			name, appends := m[1], m[2] != ""
			value := os.Expand(m[3]+m[5], func(variable string) string { return s[variable] }) + m[4]
			if appends {
				value = s[name] + value
			}
			s[name] = value
		}
	}
	return s
}
