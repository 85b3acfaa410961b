package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/relink"
)

func init() {
	kmodCommands = append(kmodCommands, newKmodPrepareCommand, newKmodRelinkCommand, newKmodLoadCommand)
}

func newKmodPrepareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prepare [--root DIR] --kernel K --strategy S -o OUT MODULE",
		Short: "Apply a symbol strategy to a module that kbuild has made",
		Long: `Apply a symbol strategy to a module that kbuild has made, and bind it for the
kernel that it was built for.

  supported          exports in the kernel's stable ABI list
  weak-unsupported   those, and other exports through weak references
  exported           any export
  link-time          any symbol, bound once
  load-time          any symbol, bound by tenon kmod load
  relink             any symbol, bound now and again for each kernel

The exit status is 1 if the strategy, a safety rule or the kernel refuses the module.`,
		Example: `  tenon kmod prepare --kernel "$(uname -r)" --strategy relink -o out/census.ko census.ko`,
	}
	strategy, readList := cmd.Flags().String("strategy", "", "apply strategy `S`"), stableABIFlag(cmd)
	return bindingCommand(cmd, []string{"strategy"}, func(m *kmod.Module, k *kmod.Kernel, options relink.Options) (_ *relink.Result, err error) {
		if options.StableABI, err = readList(); err != nil {
			return nil, err
		}
		return relink.Prepare(m, k, kmod.Strategy(*strategy), options)
	})
}

func newKmodRelinkCommand() *cobra.Command {
	return bindingCommand(&cobra.Command{
		Use:   "relink [--root DIR] --kernel K -o OUT MODULE",
		Short: "Bind a prepared module for another kernel",
		Long: `Bind a prepared module, or one from OpenSS7's tools, for another kernel.

The exit status is 1 if the module cannot be carried to that kernel.`,
		Example: `  tenon kmod relink --kernel 6.1.0-60-amd64 --sign-key mok.key --sign-cert mok.der -o 60/census.ko census.ko`,
	}, nil, relink.Relink)
}

// bindingCommand completes a command that writes a module bound for one kernel.
func bindingCommand(cmd *cobra.Command, required []string, bind func(*kmod.Module, *kmod.Kernel, relink.Options) (*relink.Result, error)) *cobra.Command {
	openRoot, openInputs := rootFlag(cmd), bindingInputs(cmd)
	name := cmd.Flags().StringP("kernel", "k", "", kernelHelp)
	output := cmd.Flags().StringP("output", "o", "", "write the module to `OUT`, in the input's compression")
	cmd.DisableFlagsInUseLine = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		for _, flag := range append(required, "kernel", "output") {
			if cmd.Flag(flag).Value.String() == "" {
				return usageError(cmd, fmt.Errorf("%s needs --%s", cmd.Name(), flag))
			}
		}
		if len(args) != 1 {
			return usageError(cmd, fmt.Errorf("%s needs one module", cmd.Name()))
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		root, err := openRoot()
		if err != nil {
			return err
		}
		m, options, err := openInputs(root, args[0])
		if err != nil {
			return err
		}
		inputs := []string{m.Path, *name, cmd.Flag("sign-key").Value.String(), cmd.Flag("sign-cert").Value.String()}
		if err := cmp.Or(checkOutputs([]string{*output}, inputs), checkSuffix(*output, m.Compression)); err != nil {
			return err
		}
		bar := startProgress("Reading the kernel")
		var result *relink.Result
		k, err := root.Kernel(*name)
		if err == nil {
			result, err = bind(m, k, options)
		}
		if bar.stop(); err != nil {
			return withMisfitStatus(err)
		}
		if err := streamFile(*output, bytes.NewReader(result.Data)); err != nil || *output == "-" {
			return err
		}
		if m.Signed() && !result.Module.Signed() {
			printNote("the module has changed, so its signature was taken off; sign it with --sign-key and --sign-cert")
		}
		return printResults(func(w io.Writer) { writeBinding(w, text.Printable(*output)+": ", result.Info) })
	}
	return cmd
}

func newKmodLoadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load MODULE [PARAM...]",
		Short: "Bind a module for the running kernel, and load it",
		Long: `Bind a module for the running kernel, and load it. The file is not changed.

Like insmod, it loads no dependencies. The exit status is 1 if the module does not fit.`,
		Example:               `  sudo tenon kmod load census.ko verbose=1`,
		Args:                  needs("a module"),
		DisableFlagsInUseLine: true,
	}
	openInputs := bindingInputs(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		root, err := kmod.OpenRoot("/")
		if err != nil {
			return err
		}
		m, options, err := openInputs(root, args[0])
		if err != nil {
			return err
		}
		return withMisfitStatus(relink.Load(m, args[1:], options))
	}
	return cmd
}

// bindingInputs adds the flags that say how to bind, and returns a function that opens a
// module and what they name.
func bindingInputs(cmd *cobra.Command) func(root *kmod.Root, path string) (*kmod.Module, relink.Options, error) {
	readOptions := relinkFlags(cmd)
	with := cmd.Flags().StringArray("with", nil, "count the exports of `MODULE`, or of a folder of modules, as the kernel's (repeatable)")
	return func(root *kmod.Root, path string) (m *kmod.Module, options relink.Options, err error) {
		if options, err = readOptions(); err == nil {
			options.Siblings, err = openModules(root, *with)
		}
		if err == nil {
			path, err = root.Locate(path)
		}
		if err == nil {
			m, err = kmod.OpenModule(path)
		}
		return m, options, err
	}
}

// checkSuffix refuses a name that would mislead modprobe about a module's compression.
func checkSuffix(output string, c kmod.Compression) error {
	wanted := "." + cmp.Or(string(c), "ko")
	if _, isModule := kmod.ModuleName(output); isModule && filepath.Ext(output) != wanted {
		return fmt.Errorf("the output keeps the input's compression, so %s should end in %s", output, wanted)
	}
	return nil
}

func withMisfitStatus(err error) error {
	if errors.Is(err, relink.ErrMisfit) {
		return exitError{statusMisfit, err}
	}
	return err
}

// writeBinding lists what has become of a module's weak and unexported imports.
func writeBinding(w io.Writer, prefix string, info *relink.Info) {
	fmt.Fprintf(w, "%sstrategy %s", prefix, info.Strategy)
	if info.Bound != (kmod.Build{}) {
		fmt.Fprintf(w, ", bound to %s", text.Printable(info.Bound.Release))
	}
	fmt.Fprintln(w)
	lines := table{indent: "    "}
	for _, s := range info.Symbols {
		state := string(s.State)
		if s.Weak {
			state += ", weak"
		}
		if s.State == relink.Bound {
			s.Reason = strings.TrimSpace(fmt.Sprintf("%#x  %s", s.Address, s.Prototype))
		}
		lines.add(s.Name, state, s.Reason)
	}
	lines.write(w)
}
