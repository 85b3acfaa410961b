package main

import (
	"github.com/spf13/cobra"

	"tenon/kmod/relink"
)

func newKmodRelinkCommand() *cobra.Command {
	return bindingCommand(&cobra.Command{
		Use:   "relink [--root DIR] --kernel K -o OUT MODULE",
		Short: "Bind a prepared module for another kernel",
		Long: `Bind a prepared module, or one from OpenSS7's tools, for another kernel.

The exit status is 1 if the module cannot be carried to that kernel.`,
		Example: `  tenon kmod relink --kernel 6.1.0-60-amd64 --sign-key mok.key --sign-cert mok.der -o 60/census.ko census.ko`,
	}, nil, relink.Relink)
}
