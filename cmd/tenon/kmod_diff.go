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
		Use:   "diff [--root DIR] [--why] [--json] OLD NEW [MODULE...]",
		Short: "Compare the exports of two kernels",
		Long: `Compare the exports of two kernels, or only those that some modules use.

The exit status is 1 if a change may stop a module that was built for OLD.`,
		Example:               "  tenon kmod diff --why 6.1.0-59-amd64 6.1.0-60-amd64 v4l2loopback.ko",
		DisableFlagsInUseLine: true,
	}
	why := cmd.Flags().Bool("why", false, "give the changed types behind the CRCs, in place of the CRCs")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "with --why, list every cause and symbol")
	openRoot := rootFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print an array of the changed exports; with --why, the causes too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) < 2 {
			return usageError(cmd, errors.New("diff needs two kernels"))
		}
		root, err := openRoot()
		if err != nil {
			return err
		}
		d, err := diffKernels(root, args[:2], args[2:], *why)
		if err != nil {
			return err
		}
		if !d.complete {
			printNote("only the exports of vmlinux were compared: a kernel's modules are not at hand")
		}
		var outcome error
		if slices.ContainsFunc(d.Changes, kmod.Change.Breaks) {
			outcome = exitError{status: statusMisfit}
		}
		switch {
		case *asJSON && *why:
			err = printJSON(d)
		case *asJSON:
			err = printJSON(d.Changes)
		default:
			err = printResults(func(w io.Writer) { d.write(w, *verbose) })
		}
		return cmp.Or(err, outcome)
	}
	return cmd
}

type kernelDiff struct {
	Changes  []kmod.Change `json:"changes"`
	Causes   []kmod.Cause  `json:"causes"` // nil unless they were asked for
	complete bool
}

func diffKernels(root *kmod.Root, names, paths []string, why bool) (d kernelDiff, err error) {
	defer startProgress("Reading kernels").stop()
	collectLate(256 << 20)
	kernels, err := root.Kernels(names...)
	if err != nil {
		return d, err
	}
	modules, err := root.OpenModules(paths...)
	if err != nil {
		return d, err
	}
	d.Changes, d.complete, err = kmod.Diff(kernels[0], kernels[1], modules...)
	if err == nil && why {
		d.Causes, err = kmod.Explain(kernels[0], kernels[1], d.Changes)
	}
	return d, err
}

func (d kernelDiff) write(w io.Writer, verbose bool) {
	var lines text.Table
	added, removed := 0, 0
	for _, c := range d.Changes {
		switch {
		case c.Old == nil:
			added++
			if d.Causes == nil || verbose {
				lines.Add("added", c.Symbol, c.New.Owner, c.New.CRC.String())
			}
		case c.New == nil:
			removed++
			lines.Add("removed", c.Symbol, c.Old.Owner, c.Old.CRC.String())
		case d.Causes == nil || !slices.Equal(c.Kinds, []string{"crc"}):
			lines.Add("changed", c.Symbol, c.New.Owner, describeExportChange(c))
		}
	}
	lines.Write(w)
	writeCauses(w, "", d.Causes, verbose)
	changed := len(d.Changes) - added - removed
	fmt.Fprintf(w, "%d added, %d removed, %d changed%s\n", added, removed, changed, forReasons(d.Causes))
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
