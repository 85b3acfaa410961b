package main

import (
	"github.com/spf13/cobra"

	"tenon/kmod"
	"tenon/kmod/relink"
)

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
