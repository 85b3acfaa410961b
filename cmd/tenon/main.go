// Command tenon fits compiled modules to their hosts without recompiling.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"tenon/internal/ledger"
)

// Exit statuses.
const (
	statusMisfit     = 1
	statusBadInput   = 2
	statusNotStarted = 125
)

// version is set when a release is built.
var version = ""

var commands = []func() *cobra.Command{
	newDemoCommand, newRunCommand, newInspectCommand, newLinkCommand,
	newBindCommand, newFlatCommand, newStubsCommand, newKmodCommand, newWeakModulesCommand,
}

func main() {
	ledger.Keep()
	var root *cobra.Command
	if filepath.Base(os.Args[0]) == weakModulesName {
		root = newWeakModulesCommand()
	} else {
		root = newRoot()
	}
	root.PersistentPreRun = func(*cobra.Command, []string) { runtime.UnlockOSThread() }
	if err := root.Execute(); err != nil {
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
	for _, build := range commands {
		root.AddCommand(build())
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
	errors.As(err, &exit)
	if exit.error != nil {
		printError(err)
	}
	return exit.status
}

// usageError points a mistake on the command line to the command's help.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
}

// needs requires at least one argument, which is described by what.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usageError(cmd, fmt.Errorf("%s needs %s", cmd.Name(), what))
		}
		return nil
	}
}

// collectLate suits a command that keeps most of what it allocates, and then exits. The
// collector does not start until the heap has reached that size, which saves such a command
// a tenth to a quarter of its time.
func collectLate(size int64) {
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(limit, size))
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}, struct{}{})
}
