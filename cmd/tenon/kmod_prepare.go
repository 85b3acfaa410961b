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
	strategy, readList := cmd.Flags().String("strategy", "", "apply strategy `S`"), stableABIFlag(cmd)
	return bindingCommand(cmd, []string{"strategy"}, func(m *kmod.Module, k *kmod.Kernel, options relink.Options) (_ *relink.Result, err error) {
		if options.StableABI, err = readList(); err != nil {
			return nil, err
		}
		return relink.Prepare(m, k, kmod.Strategy(*strategy), options)
	})
}
