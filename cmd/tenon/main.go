// Command tenon fits compiled modules to their hosts without recompiling.
package main

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	statusMisfit     = 1
	statusBadInput   = 2
	statusNotStarted = 125
)

// version is set when a release is built.
var version = ""

// commands is filled by each command's own file.
var commands []func() *cobra.Command

func main() {
	newCommand := newRoot
	if filepath.Base(os.Args[0]) == weakModulesName {
		newCommand = newWeakModulesCommand
	}
	if err := newCommand().Execute(); err != nil {
		os.Exit(report(err))
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tenon",
		Short: "Fit compiled modules to their hosts without recompiling",
		Example: `  tenon demo
  tenon run query.o libsqlite3.a -- "select 1"
  tenon inspect libz.a`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(usageError)
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// exitError ends the command with a status other than statusBadInput. Its error
// is nil where the results on standard output have said it all.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

// errReported ends a command that has already printed what was wrong with its input.
var errReported = exitError{status: statusBadInput}

// report prints an error and returns the status to exit with.
func report(err error) int {
	exit := exitError{statusBadInput, err}
	if errors.As(err, &exit); exit.error != nil {
		printError(err)
	}
	return exit.status
}

// collectRarely suits a command that keeps most of what it allocates, and then exits.
func collectRarely() { debug.SetGCPercent(800) }
