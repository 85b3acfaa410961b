//go:build manual

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// Only make dist builds this command, so the released binary has no need of Markdown.
func init() {
	commands = append(commands, func() *cobra.Command {
		return &cobra.Command{
			Use: "manual DIR", Hidden: true, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				cmd.Root().DisableAutoGenTag = true
				return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Source: "tenon " + buildVersion(), Manual: "Tenon"}, args[0])
			},
		}
	})
}
