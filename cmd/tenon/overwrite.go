package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// checkOutputs refuses outputs that would replace each other, or an input. Empty
// paths are files that were not asked for.
func checkOutputs(outputs, inputs []string) error {
	outputs = slices.DeleteFunc(outputs, func(path string) bool { return path == "" })
	for i, output := range outputs {
		if slices.ContainsFunc(outputs[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(output) }) {
			return fmt.Errorf("%s is named for two outputs", output)
		}
		old, err := os.Stat(output)
		if err == nil && old.Mode().IsRegular() && slices.ContainsFunc(inputs, func(input string) bool {
			info, err := os.Stat(input)
			return err == nil && os.SameFile(old, info)
		}) {
			return fmt.Errorf("%s is an input, and would be overwritten", output)
		}
	}
	return nil
}
