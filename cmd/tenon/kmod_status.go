package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod/weak"
)

func newKmodStatusCommand() *cobra.Command {
	var options weak.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status [--root DIR] [--kernel K]... [--json]",
		Short: "Show how each kernel comes by each out-of-tree module",
		Long: `Show how each kernel comes by each out-of-tree module: built, linked, relinked,
shadowed, needs update or needs rebuild.

The exit status is 1 if any module needs an update or a rebuild, and 2 if any
cannot be read.`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	openRoot, applyFlags := rootFlag(cmd), weakFlags(cmd, &options)
	installedKernelsFlag(cmd, &options)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print an array with one element per module and kernel")
	cmd.RunE = func(*cobra.Command, []string) error {
		root, err := openRoot()
		if err = cmp.Or(err, applyFlags()); err != nil {
			return err
		}
		bar := startProgress("Checking modules")
		plan, err := weak.Status(root, options)
		if bar.stop(); err != nil {
			return err
		}
		if len(plan.Kernels) == 0 {
			return errNothingInstalled(root)
		}
		all := []weak.Placement{}
		for _, k := range plan.Kernels {
			all = append(all, k.Modules...)
		}
		slices.SortStableFunc(all, func(a, b weak.Placement) int { return cmp.Compare(a.Module, b.Module) })
		if asJSON {
			err = printJSON(all)
		} else {
			err = printResults(func(w io.Writer) { writeStatus(w, all) })
		}
		if err == nil && slices.ContainsFunc(all, func(p weak.Placement) bool { return stateColour(p.State) == red }) {
			err = exitError{status: statusMisfit}
		}
		return cmp.Or(printEach(append(plan.Unreadable, plan.Err())), err)
	}
	return cmd
}

func stateColour(state weak.State) colour {
	switch state {
	case weak.NeedsRebuild, weak.NeedsUpdate:
		return red
	case weak.Shadowed:
		return yellow
	}
	return green
}

// writeStatus prints a row for each module, in which every kernel has a placement.
func writeStatus(w io.Writer, all []weak.Placement) {
	if len(all) == 0 {
		fmt.Fprintln(w, "No extra or updates folder holds a module.")
		return
	}
	heading := []string{"MODULE"}
	for _, p := range all {
		if p.Module == all[0].Module {
			heading = append(heading, p.Kernel)
		}
	}
	var overview, reasons text.Table
	overview.Add(heading...)
	for row := range slices.Chunk(all, len(heading)-1) {
		cells := []text.Cell{{Text: row[0].Module}}
		for _, p := range row {
			cells = append(cells, coloured(stateColour(p.State), strings.ReplaceAll(string(p.State), "-", " ")))
			if p.Reason != "" {
				reasons.Add(p.Module, p.Kernel, p.Reason)
			}
		}
		overview.AddCells(cells...)
	}
	if overview.Write(w); reasons.Len() > 0 {
		fmt.Fprintln(w)
		reasons.Write(w)
	}
}
