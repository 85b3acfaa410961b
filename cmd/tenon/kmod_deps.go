package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
)

func newKmodDepsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                   "deps --requires|--provides [--style rhel|suse] MODULE...",
		Short:                 "Print the RPM dependencies of a package of modules",
		Example:               `  tenon kmod deps --requires --style suse "$RPM_BUILD_ROOT/lib/modules"`,
		Args:                  needs("a module or a folder"),
		DisableFlagsInUseLine: true,
	}
	openRoot, flags := rootFlag(cmd), cmd.Flags()
	requires := flags.Bool("requires", false, "print what the modules need from outside")
	provides := flags.Bool("provides", false, "print what the modules export")
	styleName := flags.String("style", "rhel", "write in the `STYLE` rhel or suse")
	flavor := flags.String("flavor", "", "SUSE's kernel `FLAVOR` (default: the last part of the module's release)")
	name := flags.StringP("kernel", "k", "", kernelHelp+" (default: the one that a module was built for)")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *requires == *provides {
			return usageError(cmd, errors.New("deps needs either --requires or --provides"))
		}
		if *styleName != "rhel" && *styleName != "suse" {
			return usageError(cmd, fmt.Errorf("no style %q: expected rhel or suse", *styleName))
		}
		root, err := openRoot()
		if err != nil {
			return err
		}
		modules, err := root.OpenModules(paths...)
		if err != nil {
			return err
		}
		style := kmod.RPMStyle{SUSE: *styleName == "suse", Flavor: *flavor}
		if style.Kernel, err = buildKernels(root, *name); err != nil {
			return err
		}
		list := style.Provides
		if *requires {
			list = style.Requires
		}
		lines, err := list(modules)
		if err != nil {
			return err
		}
		return printResults(func(w io.Writer) {
			for _, line := range lines {
				fmt.Fprintln(w, line)
			}
		})
	}
	return cmd
}

// buildKernels returns a function that finds the kernel that a module was built
// for: the named one, or else the installed one of its release.
func buildKernels(root *kmod.Root, name string) (func(*kmod.Module) *kmod.Kernel, error) {
	if name != "" {
		k, err := root.Kernel(name)
		return func(*kmod.Module) *kmod.Kernel { return k }, err
	}
	kernels, noted := map[string]*kmod.Kernel{}, false
	return func(m *kmod.Module) *kmod.Kernel {
		k, seen := kernels[m.Release()]
		if !seen {
			k = root.Installed(m.Release())
			kernels[m.Release()] = k
		}
		if k == nil && len(m.Depends) > 0 && !noted {
			noted = true
			printNote(text.Printable(m.Release()) + " is not installed, so all imports count as the kernel's; name it with --kernel")
		}
		return k
	}, nil
}
