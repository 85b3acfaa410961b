package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"tenon/kmod/weak"
	"tenon/kmod/weak/hooks"
)

func newKmodEnableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enable [--root DIR] [--program PATH]",
		Short: "Carry modules over whenever kernels or drivers change",
		Long: `Carry modules over whenever kernels or drivers change.

It installs hooks for the package manager and DKMS, ranks weak-updates last for
depmod, and then brings every kernel up to date. The hooks take options from
TENON_UPDATE_OPTIONS in /etc/default/tenon.`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	openRoot := rootFlag(cmd)
	program := cmd.Flags().String("program", "", "the hooks run tenon as `PATH` (default: this program)")
	cmd.RunE = func(*cobra.Command, []string) error {
		root, err := openRoot()
		if err != nil {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		made, err := hooks.Enable(root, cmp.Or(*program, self))
		if err := cmp.Or(printPaths("made", made), err); err != nil {
			return err
		}
		// Through the hook, so that the settings apply.
		first := exec.Command(filepath.Join(root.Dir(), hooks.Script), string(weak.Settled))
		first.Env = append(os.Environ(), "TENON_ROOT="+root.Dir())
		first.Stderr = os.Stderr
		return first.Run()
	}
	return cmd
}

func newKmodDisableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                   "disable [--root DIR]",
		Short:                 "Remove the hooks, and leave carried modules as they are",
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
	}
	openRoot := rootFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		root, err := openRoot()
		if err != nil {
			return err
		}
		removed, err := hooks.Disable(root)
		return cmp.Or(printPaths("removed", removed), err)
	}
	return cmd
}

func printPaths(verb string, paths []string) error {
	return printResults(func(w io.Writer) {
		for _, path := range paths {
			fmt.Fprintln(w, verb, path)
		}
	})
}
