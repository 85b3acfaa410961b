package kmod

import (
	"strings"

	"tenon/internal/text"
)

// Config returns the value of an option such as "CONFIG_MODVERSIONS", without
// quotes. It is "" if the option is not set.
func (k *Kernel) Config(option string) (string, error) {
	c, err := k.options()
	if err == nil && c == nil {
		err = k.lacks("the config")
	}
	return c[option], err
}

// config is a kernel's options, or nil if they are unknown.
type config map[string]string

func (k *Kernel) readConfig() (config, error) {
	content, err := k.config.text()
	name := k.Name
	if k.config != nil {
		name = k.config.name
	} else if facts, err := k.facts(); err == nil {
		content = facts.Config
	}
	if err != nil || content == "" {
		return nil, err
	}
	c := make(config, min(strings.Count(content, "="), 1<<14))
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

func (c config) has(option string) bool { return c[option] != "" }
