package main

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tenon/kmod/weak"
)

// newKmodHookCommand is what the script in package hooks runs.
func newKmodHookCommand() *cobra.Command {
	var options weak.Options
	var dryRun bool
	cmd := &cobra.Command{Use: "hook EVENT [RELEASE]", Hidden: true, Args: cobra.RangeArgs(1, 2)}
	openRoot, applyFlags := rootFlag(cmd), weakFlags(cmd, &options)
	updateFlags(cmd, &options, &dryRun)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		root, err := openRoot()
		if err = cmp.Or(err, applyFlags()); err != nil {
			return err
		}
		report := new(weak.Report)
		if dryRun {
			options.Kernels = args[1:]
			report.Plan, err = weak.NewPlan(root, options)
		} else {
			report, err = weak.Hook(cmd.Context(), root, weak.Event(args[0]), append(args, "")[1], options)
		}
		if err != nil {
			return err
		}
		plan := cmp.Or(report.Plan, new(weak.Plan))
		printed := printResults(func(w io.Writer) {
			for _, k := range plan.Kernels {
				if k.Err != nil {
					continue
				}
				lines := changeTable(k.Changes, dryRun)
				if k.Initramfs != "" {
					lines.Add("rebuilt", k.Initramfs)
				}
				lines.Indent = "tenon: "
				lines.Write(w)
			}
		})
		printLacking(report.Lacking)
		return cmp.Or(printEach(append(lesserErrors(plan), plan.Err())), printed)
	}
	return cmd
}

func printLacking(lacking []weak.Placement) {
	for _, p := range lacking {
		printNote(p.Kernel + " will not get the driver " + p.Module + ": " + sentence(p.Reason) + " " + p.Advice)
	}
}

func sentence(s string) string { return strings.TrimSuffix(s, ".") + "." }
