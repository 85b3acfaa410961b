package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"tenon/kmod"
)

func newKmodCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kmod",
		Short: "Fit Linux kernel modules to kernels",
		Example: `  tenon kmod check v4l2loopback.ko
  tenon kmod diff 6.1.0-59-amd64 6.1.0-60-amd64 v4l2loopback.ko`,
		// Without these two, cobra takes a mistyped subcommand for a wish for help.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newKmodCheckCommand(), newKmodDiffCommand(), newKmodSymbolsCommand(), newKmodDepsCommand())
	cmd.AddCommand(newKmodPrepareCommand(), newKmodRelinkCommand(), newKmodLoadCommand())
	cmd.AddCommand(newKmodUpdateCommand(), newKmodStatusCommand(), newKmodHookCommand())
	cmd.AddCommand(newKmodEnableCommand(), newKmodDisableCommand())
	return cmd
}

// rootFlag adds --root, and returns a function that opens that root.
func rootFlag(cmd *cobra.Command) func() (*kmod.Root, error) {
	dir := cmd.Flags().String("root", "/", "the system to look at is under `DIR`")
	return func() (*kmod.Root, error) { return kmod.OpenRoot(*dir) }
}

// kernelHelp describes a --kernel flag.
const kernelHelp = "kernel `K`: an installed release, or the path of an image, headers, Module.symvers, .deb or .rpm"

// stableABIFlag adds --stable-abi, and returns a function that reads those lists.
func stableABIFlag(cmd *cobra.Command) func() (*kmod.StableABI, error) {
	paths := cmd.Flags().StringArray("stable-abi", nil, "take the stable ABI list from `FILE`, not from its usual place (repeatable)")
	return func() (*kmod.StableABI, error) { return kmod.ReadStableABI(*paths...) }
}

// builtForFlag adds --built-for, and returns a function that opens that kernel or returns nil.
func builtForFlag(cmd *cobra.Command) func(*kmod.Root) (*kmod.Kernel, error) {
	name := cmd.Flags().String("built-for", "", "the module was built for kernel `K` (default: as its vermagic says)")
	return func(root *kmod.Root) (*kmod.Kernel, error) {
		if *name == "" {
			return nil, nil
		}
		return root.Kernel(*name)
	}
}

func vouchFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringArrayVar(names, "vouch", nil, "take a change to the layout of `TYPE` as harmless (repeatable)")
}

// policyFlags adds the flags that say what a kernel trusts and demands, and returns
// a function that puts them into a check's options.
func policyFlags(cmd *cobra.Command) func(*kmod.Options) error {
	certificates := cmd.Flags().StringArray("cert", nil, "trust the certificates in `FILE`, PEM or DER, beside the kernel's own (repeatable)")
	enforce := cmd.Flags().Bool("sig-enforce", false, "the kernel enforces signatures")
	cmdline := cmd.Flags().String("cmdline", "", "the kernel boots with `PARAMETERS`, such as lockdown=integrity")
	return func(options *kmod.Options) error {
		options.EnforceSignatures, options.Cmdline = *enforce, *cmdline
		for _, path := range *certificates {
			found, err := kmod.ReadCertificates(path)
			if err != nil {
				return err
			}
			options.Certificates = append(options.Certificates, found...)
		}
		return nil
	}
}

func errNoKernel(root *kmod.Root) error {
	return fmt.Errorf("no kernel is installed under %s\nName one with --kernel, or another system with --root", root.Dir())
}
