package main

import (
	"github.com/spf13/cobra"

	"tenon/kmod"
	"tenon/kmod/relink"
)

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
	strategy := cmd.Flags().String("strategy", "", "apply strategy `S`")
	readList := stableABIFlag(cmd)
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
