package main

import (
	"slices"

	"github.com/spf13/cobra"
)

type command struct {
	name        string
	build       func() *cobra.Command
	subcommands []command
}

var commands = []command{
	{name: "demo", build: newDemoCommand},
	{name: "run", build: newRunCommand},
	{name: "inspect", build: newInspectCommand},
	{name: "link", build: newLinkCommand},
	{name: "flat", build: newFlatCommand},
	{name: "stubs", build: newStubsCommand},
	{name: "kmod", build: newKmodCommand, subcommands: []command{
		{name: "check", build: newKmodCheckCommand},
		{name: "diff", build: newKmodDiffCommand},
		{name: "symbols", build: newKmodSymbolsCommand},
		{name: "deps", build: newKmodDepsCommand},
		{name: "prepare", build: newKmodPrepareCommand},
		{name: "relink", build: newKmodRelinkCommand},
		{name: "load", build: newKmodLoadCommand},
		{name: "update", build: newKmodUpdateCommand},
		{name: "status", build: newKmodStatusCommand},
		{name: "enable", build: newKmodEnableCommand},
		{name: "disable", build: newKmodDisableCommand},
		{name: "hook", build: newKmodHookCommand},
	}},
	{name: weakModulesName, build: newWeakModulesCommand},
}

// addCommands builds only what the arguments can reach, since building all the flags
// takes longer than many a command's work.
func addCommands(parent *cobra.Command, choices []command, args []string) {
	var rest []string
	if i := slices.IndexFunc(choices, func(c command) bool { return len(args) > 0 && c.name == args[0] }); i >= 0 {
		choices, rest = choices[i:i+1], args[1:]
	} else if slices.Equal(args, []string{"--version"}) {
		return
	}
	for _, c := range choices {
		child := c.build()
		addCommands(child, c.subcommands, rest)
		parent.AddCommand(child)
	}
}
