package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"tenon/kmod"
)

func newKmodCheckCommand() *cobra.Command {
	var (
		options         kmod.Options
		names           []string
		asJSON, verbose bool
	)
	cmd := &cobra.Command{
		Use:   "check [--root DIR] [--kernel K]... [--built-for K] [--each] [--quick|--strict] [--json] MODULE|DIR...",
		Short: "Say whether modules will load, and if not, why",
		Long: `Say whether modules will load, and if not, why.

Modules named together are a set: their exports serve each other. The exit status
is 0 if all fit, 1 if any will not load or would misread the kernel's data, and 2
if any cannot be read or tenon cannot tell.`,
		Example: `  tenon kmod check v4l2loopback.ko
  tenon kmod check --kernel linux-image-6.1.0-60-amd64.deb /lib/modules/$(uname -r)/updates`,
		Args:                  needs("a module or a folder"),
		DisableFlagsInUseLine: true,
	}
	openRoot, readList, applyPolicy := rootFlag(cmd), stableABIFlag(cmd), policyFlags(cmd)
	openBuiltFor, flags := builtForFlag(cmd), cmd.Flags()
	vouchFlag(cmd, &options.Vouched)
	flags.StringArrayVarP(&names, "kernel", "k", nil, kernelHelp+" (repeatable; default: all installed)")
	flags.BoolVar(&options.Each, "each", false, "judge every module alone")
	flags.BoolVar(&options.Quick, "quick", false,
		"leave out the checks that read the whole file: signature, relocations, BTF, layout")
	flags.BoolVar(&options.Strict, "strict", false, "answer \"cannot tell\" if any check is left unchecked")
	cmd.MarkFlagsMutuallyExclusive("quick", "strict")
	flags.BoolVar(&options.RequireStable, "require-stable", false, "fail a module that uses exports outside the stable ABI")
	flags.BoolVar(&asJSON, "json", false, "print an array with one element per module and kernel")
	flags.BoolVarP(&verbose, "verbose", "v", false, "list every problem and warning of every module")
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		root, err := openRoot()
		if err != nil {
			return err
		}
		if options.StableABI, err = readList(); err != nil {
			return err
		}
		if options.BuiltFor, err = openBuiltFor(root); err != nil {
			return err
		}
		if err := applyPolicy(&options); err != nil {
			return err
		}
		verdicts, err := checkModules(root, names, paths, options)
		if err != nil {
			return err
		}
		return reportVerdicts(verdicts, asJSON, verbose)
	}
	return cmd
}

func checkModules(root *kmod.Root, names, paths []string, options kmod.Options) ([][]kmod.Verdict, error) {
	collectLate(160 << 20)
	bar := startProgress("Reading kernels")
	defer bar.stop()
	kernels, err := root.Kernels(names...)
	if err != nil {
		return nil, err
	}
	if len(kernels) == 0 {
		return nil, errNoKernel(root)
	}
	options.Progress = bar.counter("Checking modules")
	return root.CheckFiles(kernels, paths, options)
}

// reportVerdicts prints each kernel's verdicts by module, and returns the outcome.
func reportVerdicts(byKernel [][]kmod.Verdict, asJSON, verbose bool) error {
	var outcome, undecided error
	var all []*kmod.Verdict
	var rows [][]*kmod.Verdict
	for i, first := range byKernel[0] {
		for k := range byKernel {
			all = append(all, &byKernel[k][i])
			if !byKernel[k][i].Fits() {
				outcome = exitError{status: statusMisfit}
			}
			if byKernel[k][i].CannotTell() {
				undecided = errReported
			}
		}
		if first.Err != nil {
			printError(first.Err)
		} else {
			rows = append(rows, all[len(all)-len(byKernel):])
		}
	}
	if asJSON {
		return cmp.Or(printJSON(all), undecided, outcome)
	}
	return cmp.Or(printResults(func(w io.Writer) { writeVerdicts(w, rows, verbose) }), undecided, outcome)
}
