package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func leaves(cmd *cobra.Command) (paths []string) {
	if !cmd.HasSubCommands() {
		return []string{cmd.CommandPath()}
	}
	for _, child := range cmd.Commands() {
		paths = append(paths, leaves(child)...)
	}
	return paths
}

func TestArgumentsBuildOnlyTheirCommand(t *testing.T) {
	all := leaves(newRoot(nil))
	for _, path := range all {
		if built := leaves(newRoot(append(strings.Fields(path)[1:], "file"))); !slices.Equal(built, []string{path}) {
			t.Errorf("%s builds %v", path, built)
		}
	}
	for _, args := range [][]string{{"help", "run"}, {"--help"}, {"-L", "dir", "run"}, {"rnu"}} {
		if built := leaves(newRoot(args)); !slices.Equal(built, all) {
			t.Errorf("%v builds only %v", args, built)
		}
	}
}
