package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
)

func newKmodCheckCommand() *cobra.Command {
	var (
		options         kmod.GateOptions
		format          string
		names           []string
		asJSON, verbose bool
	)
	cmd := &cobra.Command{
		Use: "check [--root DIR] [--kernel K]... [--built-for K] [--any] [--each] [--quick|--strict] " +
			"[--format F] MODULE|PACKAGE|DIR...",
		Short: "Say whether modules will load, and if not, why",
		Long: `Say whether modules will load, and if not, why.

Modules named together are a set: their exports serve each other. The exit status
is 0 if all fit, 1 if any will not load or would misread the kernel's data, and 2
if any cannot be read or tenon cannot tell.`,
		Example: `  tenon kmod check v4l2loopback.ko
  tenon kmod check --kernel linux-image-6.1.0-60-amd64.deb /lib/modules/$(uname -r)/updates
  tenon kmod check --any --kernel kernels/ --format markdown dist/*.deb`,
		Args:                  needs("a module or a folder"),
		DisableFlagsInUseLine: true,
	}
	openRoot := rootFlag(cmd)
	readList := stableABIFlag(cmd)
	applyPolicy := policyFlags(cmd)
	openBuiltFor, flags := builtForFlag(cmd), cmd.Flags()
	vouchFlag(cmd, &options.Vouched)
	flags.StringArrayVarP(&names, "kernel", "k", nil,
		kernelHelp+", or a folder of packages (repeatable; default: all installed)")
	flags.BoolVar(&options.Any, "any", false, "pass if each kernel has at least one fitting build of each module")
	flags.BoolVar(&options.Each, "each", false, "judge every module alone")
	flags.BoolVar(&options.Quick, "quick", false,
		"leave out the checks that read the whole file: signature, relocations, BTF, layout")
	flags.BoolVar(&options.Strict, "strict", false, "answer \"cannot tell\" if any check is left unchecked")
	cmd.MarkFlagsMutuallyExclusive("quick", "strict")
	flags.BoolVar(&options.RequireStable, "require-stable", false, "fail a module that uses exports outside the stable ABI")
	flags.BoolVar(&asJSON, "json", false, "print an array with one element per module and kernel")
	flags.StringVar(&format, "format", "text", "print the results as `F`: text, json or markdown")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	flags.BoolVarP(&verbose, "verbose", "v", false, "list every problem and warning of every module")
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		if asJSON {
			format = "json"
		}
		if !slices.Contains([]string{"text", "json", "markdown"}, format) {
			return usageError(cmd, fmt.Errorf("--format is text, json or markdown, not %q", format))
		}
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
		if err := applyPolicy(&options.Options); err != nil {
			return err
		}
		matrix, err := checkModules(root, names, paths, options)
		if err != nil {
			return err
		}
		outcome := reportUnread(matrix)
		switch format {
		case "json":
			err = printJSON(slices.Concat(byModule(matrix.Kernels, len(matrix.Modules))...))
		case "markdown":
			err = printResults(func(w io.Writer) { fmt.Fprint(w, matrix.Markdown()) })
		default:
			err = printResults(func(w io.Writer) { writeMatrix(w, matrix, options.Any, verbose) })
		}
		return cmp.Or(err, outcome)
	}
	return cmd
}

func checkModules(root *kmod.Root, names, paths []string, options kmod.GateOptions) (*kmod.Matrix, error) {
	collectLate(160 << 20)
	bar := startProgress("Reading kernels")
	defer bar.stop()
	options.Progress = bar.counter("Checking modules")
	matrix, err := root.Gate(names, paths, options)
	if errors.Is(err, kmod.ErrNoKernel) {
		err = errNoKernel(root)
	}
	return matrix, err
}

// reportUnread names the files that could not be read, and returns the outcome of the whole check.
func reportUnread(matrix *kmod.Matrix) error {
	for _, k := range matrix.Kernels {
		if k.Err != nil {
			printError(k.Err)
		} else if k.Withheld != nil {
			printNote(k.Withheld.Error())
		}
	}
	for i := range matrix.Modules {
		for _, k := range matrix.Kernels {
			if err := k.Verdicts[i].Err; err != nil {
				printError(err)
				break
			}
		}
	}
	switch {
	case matrix.CannotTell():
		return errReported
	case !matrix.Fits():
		return exitError{status: statusMisfit}
	}
	return nil
}

func readKernels(matrix *kmod.Matrix) []kmod.KernelResult {
	return slices.DeleteFunc(slices.Clone(matrix.Kernels), func(k kmod.KernelResult) bool { return k.Err != nil })
}

func byModule(kernels []kmod.KernelResult, modules int) [][]*kmod.Verdict {
	rows := make([][]*kmod.Verdict, modules)
	for i := range rows {
		for _, k := range kernels {
			rows[i] = append(rows[i], &k.Verdicts[i])
		}
	}
	return rows
}

// writeMatrix leaves out what could not be read.
func writeMatrix(w io.Writer, matrix *kmod.Matrix, ofBuilds, verbose bool) {
	kernels := readKernels(matrix)
	switch {
	case len(kernels) == 0:
	case ofBuilds:
		writeBuilds(w, kernels, matrix.Modules, verbose)
	default:
		isUnread := func(row []*kmod.Verdict) bool { return row[0].Err != nil }
		writeVerdicts(w, slices.DeleteFunc(byModule(kernels, len(matrix.Modules)), isUnread), verbose)
	}
}

// writeBuilds lists the build of each module that each kernel would take, then the details of those that fail.
func writeBuilds(w io.Writer, kernels []kmod.KernelResult, modules []string, verbose bool) {
	var overview text.Table
	overview.Add("KERNEL", "MODULE", "ANSWER", "BUILD")
	var detailed []*kmod.Verdict
	var unchecked wordCounts
	served := 0
	for _, k := range kernels {
		fits := true
		for i := range k.Verdicts {
			v := &k.Verdicts[i]
			fits = fits && v.Fits()
			if v.Err != nil {
				continue
			}
			overview.AddCells(text.Cell{Text: k.Name}, text.Cell{Text: modules[i]}, verdictCell(v),
				text.Cell{Text: v.Module})
			if verbose || !v.Fits() {
				detailed = append(detailed, v)
			}
			for _, check := range v.Unchecked {
				unchecked.add(check)
			}
		}
		if fits {
			served++
		}
	}
	overview.Write(w)
	for _, v := range detailed {
		fmt.Fprintln(w)
		writeModuleVerdicts(w, []*kmod.Verdict{v}, verbose)
	}
	fmt.Fprintf(w, "\nEvery module has a fitting build for %d of %s\n", served, text.Count(len(kernels), "kernel"))
	unchecked.write(w, "unchecked:")
}
