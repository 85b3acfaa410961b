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
		Short: "Check that each kernel will get every out-of-tree driver",
		Long: `Check that each kernel will get every out-of-tree driver. Run it before a reboot.

A driver counts if any kernel has it, if it is registered with DKMS, or if it is
loaded. A kernel gets it if modprobe picks it, it fits, and the initramfs holds it
where it is needed there.

The exit status is 0 if all is well, 1 if a kernel will not get a driver or tenon
cannot tell, and 2 if something cannot be read or tenon cannot tell.`,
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
		bar.stop()
		if err != nil {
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
			err = printResults(func(w io.Writer) { writeStatus(w, plan, all) })
		}
		return cmp.Or(printEach(append(lesserErrors(plan), plan.Err())), err, outcomeOf(all))
	}
	return cmd
}

func outcomeOf(all []weak.Placement) error {
	switch {
	case slices.ContainsFunc(all, func(p weak.Placement) bool { return p.State == weak.CannotTell }):
		return errReported
	case slices.ContainsFunc(all, func(p weak.Placement) bool { return !p.State.Ready() }):
		return exitError{status: statusMisfit}
	}
	return nil
}

// writeStatus prints a row for each module, and a column for each kernel.
func writeStatus(w io.Writer, plan *weak.Plan, all []weak.Placement) {
	if len(all) == 0 {
		if plan.Err() == nil {
			fmt.Fprintln(w, "No extra or updates folder holds a module.")
		}
		return
	}
	heading := []string{"MODULE"}
	for _, k := range plan.Kernels {
		heading = append(heading, k.Release)
	}
	var overview, reasons text.Table
	overview.Add(heading...)
	var row []text.Cell
	for i, p := range all {
		if row == nil {
			row = slices.Repeat([]text.Cell{{Text: "-"}}, len(heading))
			row[0].Text = p.Module
		}
		colour := red
		if p.State.Ready() {
			colour = green
		}
		row[slices.Index(heading, p.Kernel)] = coloured(colour, strings.ReplaceAll(string(p.State), "-", " "))
		if i == len(all)-1 || all[i+1].Module != p.Module {
			overview.AddCells(row...)
			row = nil
		}
		if p.Reason != "" {
			reasons.Add(p.Module, p.Kernel, p.Reason)
		}
		if p.Advice != "" {
			reasons.Add("", "", p.Advice)
		}
	}
	overview.Write(w)
	if reasons.Len() > 0 {
		fmt.Fprintln(w)
		reasons.Write(w)
	}
}
