package rootfs

import (
	"os"
	"regexp"
	"strings"
	"sync"

	"tenon/internal/text"
)

var assignment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*(?:export +)?([\w\[\]]+)(\+?)=(?:"([^"]*)"|'([^']*)'|([^\s;]*))`)
})

// Settings returns the variables that some shell scripts assign. The scripts are never run, so an
// assignment counts even where it is under a condition.
func (r Root) Settings(files ...string) map[string]string {
	s := map[string]string{}
	for _, file := range files {
		content := text.Newlines(text.Decode([]byte(r.Read(file))))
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
