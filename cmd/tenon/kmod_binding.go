package main

import (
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
		if err := checkSuffix(*output, m.Compression); err != nil {
			return err
		}
		bar := startProgress("Reading the kernel")
		var result *relink.Result
		k, err := root.Kernel(*name)
		if err == nil {
			result, err = bind(m, k, options)
		}
		bar.stop()
		if err != nil {
			return withMisfitStatus(err)
		}
		if err := writeOutputs(bytesOutput(*output, func() []byte { return result.Data })); err != nil || *output == "-" {
			return err
		}
		if m.Signed() && !result.Module.Signed() {
			printNote("the module has changed, so its signature was taken off; sign it with --sign-key and --sign-cert")
		}
		return printResults(func(w io.Writer) { writeBinding(w, text.Printable(*output)+": ", result.Info) })
	}
	return cmd
}

// bindingInputs adds the flags that say how to bind, and returns a function that opens a
// module and what they name.
func bindingInputs(cmd *cobra.Command) func(root *kmod.Root, path string) (*kmod.Module, relink.Options, error) {
	readOptions, openBuiltFor := relinkFlags(cmd), builtForFlag(cmd)
	var vouched []string
	vouchFlag(cmd, &vouched)
	with := cmd.Flags().StringArray("with", nil, "count the exports of `MODULE`, or of a folder of modules, as the kernel's (repeatable)")
	return func(root *kmod.Root, path string) (m *kmod.Module, options relink.Options, err error) {
		if options, err = readOptions(); err == nil {
			options.Siblings, err = root.OpenModules(*with...)
		}
		if err == nil {
			options.Vouched = vouched
			options.BuiltFor, err = openBuiltFor(root)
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
	if misfit, ok := errors.AsType[*relink.MisfitError](err); ok && !misfit.CannotTell() {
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
	lines := text.Table{Indent: "    "}
	for _, s := range info.Symbols {
		state := string(s.State)
		if s.Weak {
			state += ", weak"
		}
		if s.State == relink.Bound {
			s.Reason = strings.TrimSpace(fmt.Sprintf("%#x  %s", s.Address, s.Prototype))
		}
		lines.Add(s.Name, state, s.Reason)
	}
	lines.Write(w)
}

// relinkFlags adds --sign-key, --sign-cert and --drop-btf, and returns a function that
// makes options of them.
func relinkFlags(cmd *cobra.Command) func() (relink.Options, error) {
	key := cmd.Flags().String("sign-key", "",
		"sign with the private key in `FILE`, PEM or DER; its passphrase is in KBUILD_SIGN_PIN")
	certificate := cmd.Flags().String("sign-cert", "", "the certificate of that key is in `FILE`, PEM or DER")
	dropBTF := cmd.Flags().Bool("drop-btf", false, "leave out a module's BTF if it does not suit the kernel")
	return func() (options relink.Options, err error) {
		options.DropBTF = *dropBTF
		if (*key == "") != (*certificate == "") {
			return options, usageError(cmd, errors.New("--sign-key and --sign-cert go together"))
		}
		if *key != "" {
			options.Key, err = relink.ReadKey(*key, *certificate)
		}
		return options, err
	}
}
