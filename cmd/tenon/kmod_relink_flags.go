package main

import (
	"errors"

	"github.com/spf13/cobra"

	"tenon/kmod/relink"
)

// relinkFlags adds --sign-key, --sign-cert and --drop-btf, and returns a function that
// makes options of them.
func relinkFlags(cmd *cobra.Command) func() (relink.Options, error) {
	key := cmd.Flags().String("sign-key", "", "sign with the private key in `FILE`, PEM or DER")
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
