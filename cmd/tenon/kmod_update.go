package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/weak"
)

func newKmodUpdateCommand() *cobra.Command {
	var options weak.Options
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "update [--root DIR] [--kernel K]... [--dry-run]",
		Short: "Carry modules over to the kernels that they fit",
		Long: `Carry modules over to the kernels that they fit.

Each kernel's weak-updates folder gets a link to every module in another release's
extra or updates folder that fits as it is, or a relinked copy if the module was
prepared for that. A module that does not fit is left out, which is no error. So is
one for which tenon cannot tell.`,
		Example: `  tenon kmod update --dry-run
  tenon kmod update --sign-key mok.key --sign-cert mok.der`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	openRoot, applyFlags := rootFlag(cmd), weakFlags(cmd, &options)
	installedKernelsFlag(cmd, &options)
	updateFlags(cmd, &options, &dryRun)
	cmd.RunE = func(*cobra.Command, []string) error {
		root, err := openRoot()
		if err = cmp.Or(err, applyFlags()); err != nil {
			return err
		}
		plan, err := updateOrPlan(root, options, dryRun)
		if err != nil {
			return err
		}
		if len(plan.Kernels) == 0 {
			return errNothingInstalled(root)
		}
		printed := printResults(func(w io.Writer) { writePlan(w, plan, dryRun) })
		return cmp.Or(printEach(append(lesserErrors(plan), plan.Err())), printed)
	}
	return cmd
}

// weakFlags adds the flags that bear on a plan, and returns a function that reads the
// files that they name.
func weakFlags(cmd *cobra.Command, options *weak.Options) func() error {
	applyPolicy, readRelinkFlags := policyFlags(cmd), relinkFlags(cmd)
	vouchFlag(cmd, &options.Check.Vouched)
	cmd.Flags().BoolVar(&options.ForgetCertificates, "forget-certs", false, "stop trusting the certificates that earlier updates were given")
	return func() (err error) {
		options.Relink, err = readRelinkFlags()
		return cmp.Or(err, applyPolicy(&options.Check))
	}
}

func installedKernelsFlag(cmd *cobra.Command, options *weak.Options) {
	cmd.Flags().StringArrayVarP(&options.Kernels, "kernel", "k", nil, "only the installed release `K` (repeatable)")
}

// updateFlags adds the flags that bear on applying a plan.
func updateFlags(cmd *cobra.Command, options *weak.Options, dryRun *bool) {
	flags := cmd.Flags()
	flags.BoolVar(dryRun, "dry-run", false, "change nothing")
	flags.BoolVar(&options.Initramfs.Skip, "no-initramfs", false, "leave every initramfs alone")
	flags.StringVar(&options.Initramfs.Dracut, "dracut", "", "build an initramfs with `PROGRAM` -f IMAGE RELEASE")
	flags.StringVar(&options.Depmod, "depmod", "", "run `PROGRAM` as depmod")
}

func updateOrPlan(root *kmod.Root, options weak.Options, dryRun bool) (*weak.Plan, error) {
	defer startProgress("Updating modules").stop()
	collectLate(160 << 20)
	if dryRun {
		return weak.NewPlan(root, options)
	}
	plan, err := weak.Update(root, options)
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w\nRun it as the owner of %s, or add --dry-run", err, root.Dir())
	}
	return plan, err
}

func errNothingInstalled(root *kmod.Root) error {
	return fmt.Errorf("no kernel is installed under %s", root.Dir())
}

// lesserErrors are those that kept no kernel from its modules.
func lesserErrors(plan *weak.Plan) []error {
	errs := plan.Unreadable
	for _, k := range plan.Kernels {
		errs = append(errs, k.InitramfsErr)
	}
	return errs
}

// writePlan says for each kernel what was done, or would be, and what was left out.
func writePlan(w io.Writer, plan *weak.Plan, dryRun bool) {
	for _, k := range plan.Kernels {
		if k.Err != nil {
			continue
		}
		lines := changeTable(k.Changes, dryRun)
		for _, p := range k.Modules {
			switch {
			case p.State == weak.NeedsRebuild, p.State == weak.CannotTell, p.State == weak.Missing:
				lines.AddCells(coloured(red, "left out"), text.Cell{Text: cmp.Or(p.Source, p.Module)},
					text.Cell{Text: p.Reason})
			case p.State == weak.Shadowed:
				lines.AddCells(coloured(yellow, "shadowed"), text.Cell{Text: p.Source}, text.Cell{Text: p.Reason})
			case p.Reason != "":
				lines.AddCells(coloured(yellow, "warning"), text.Cell{Text: p.Source}, text.Cell{Text: p.Reason})
			}
		}
		if k.Initramfs != "" {
			lines.Add("rebuilt", k.Initramfs)
		}
		fmt.Fprintf(w, "%s: %s\n", text.Printable(k.Release), summarise(k, dryRun))
		lines.Write(w)
	}
}

func summarise(k *weak.KernelPlan, dryRun bool) string {
	switch changes := text.Count(len(k.Changes), "change"); {
	case !k.Depmod:
		return "up to date"
	case len(k.Changes) == 0 && dryRun:
		return "needs depmod"
	case len(k.Changes) == 0:
		return "ran depmod"
	case dryRun:
		return changes + " to make"
	default:
		return changes + ", ran depmod"
	}
}

func changeTable(changes []weak.Change, dryRun bool) *text.Table {
	lines := &text.Table{Indent: "  "}
	for _, change := range changes {
		verb := string(change.Action) + "ed"
		if dryRun {
			verb = "would " + string(change.Action)
		} else if change.Action == weak.Remove {
			verb = "removed"
		}
		if change.Action == weak.Remove {
			lines.Add(verb, change.Path)
		} else {
			lines.AddCells(coloured(green, verb), text.Cell{Text: change.Path}, text.Cell{Text: "from " + change.Source})
		}
	}
	return lines
}
