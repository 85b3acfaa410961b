package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
)

func newKmodDiffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [--root DIR] [--json] OLD NEW [MODULE...]",
		Short: "Compare the exports of two kernels",
		Long: `Compare the exports of two kernels, or only those that some modules use.

The exit status is 1 if a change may stop a module that was built for OLD.`,
		Example:               "  tenon kmod diff 6.1.0-59-amd64 6.1.0-60-amd64 v4l2loopback.ko",
		DisableFlagsInUseLine: true,
	}
	openRoot := rootFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print an array with one element per changed export")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) < 2 {
			return usageError(cmd, errors.New("diff needs two kernels"))
		}
		root, err := openRoot()
		if err != nil {
			return err
		}
		changes, complete, err := diffKernels(root, args[:2], args[2:])
		if err != nil {
			return err
		}
		if !complete {
			printNote("only the exports of vmlinux were compared: a kernel's modules are not at hand")
		}
		var outcome error
		if slices.ContainsFunc(changes, kmod.Change.Breaks) {
			outcome = exitError{status: statusMisfit}
		}
		if *asJSON {
			return cmp.Or(printJSON(changes), outcome)
		}
		return cmp.Or(printResults(func(w io.Writer) { writeExportChanges(w, changes) }), outcome)
	}
	return cmd
}

func diffKernels(root *kmod.Root, names, paths []string) ([]kmod.Change, bool, error) {
	defer startProgress("Reading kernels").stop()
	kernels, err := root.Kernels(names...)
	if err != nil {
		return nil, false, err
	}
	modules, err := openModules(root, paths)
	if err != nil {
		return nil, false, err
	}
	return kmod.Diff(kernels[0], kernels[1], modules...)
}

func writeExportChanges(w io.Writer, changes []kmod.Change) {
	var lines text.Table
	added, removed := 0, 0
	for _, c := range changes {
		switch {
		case c.Old == nil:
			added++
			lines.Add("added", c.Symbol, c.New.Owner, c.New.CRC.String())
		case c.New == nil:
			removed++
			lines.Add("removed", c.Symbol, c.Old.Owner, c.Old.CRC.String())
		default:
			lines.Add("changed", c.Symbol, c.New.Owner, describeExportChange(c))
		}
	}
	lines.Write(w)
	fmt.Fprintf(w, "%d added, %d removed, %d changed\n", added, removed, len(changes)-added-removed)
}

func describeExportChange(c kmod.Change) string {
	parts := make([]string, len(c.Kinds))
	for i, kind := range c.Kinds {
		value := func(e *kmod.Export) string {
			switch kind {
			case "crc":
				return e.CRC.String()
			case "license":
				return cmp.Or(gplOnly(e), "any")
			}
			return cmp.Or(e.Namespace, "none")
		}
		parts[i] = fmt.Sprintf("%s %s -> %s", kind, value(c.Old), value(c.New))
	}
	return strings.Join(parts, ", ")
}

func gplOnly(e *kmod.Export) string { return when(e.GPLOnly, "GPL-only") }
