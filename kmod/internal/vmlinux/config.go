package vmlinux

import (
	"strings"

	"tenon/internal/text"
)

// Config is a kernel's options, or nil if they are unknown.
type Config map[string]string

// ParseConfig reads a .config. The name is for messages.
func ParseConfig(name, content string) (Config, error) {
	c := make(Config, min(strings.Count(content, "="), 1<<14))
	for number, line := range text.Lines(content) {
		if line[0] == '#' {
			continue
		}
		option, value, ok := strings.Cut(line, "=")
		if !ok {
			return nil, text.Malformed(name, number, line, "CONFIG_NAME=value")
		}
		if value != "n" {
			c[option] = strings.Trim(value, `"`)
		}
	}
	return c, nil
}

// Has reports whether an option is set.
func (c Config) Has(option string) bool { return c[option] != "" }
