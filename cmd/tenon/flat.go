package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tenon/flat"
)

type flatFlags struct {
	flat.Options
	output, header, optimise string
	includes, defines        []string
	exports, kernelFunctions []string
	compileOnly              bool
}

func newFlatCommand() *cobra.Command {
	var s flatFlags
	cmd := &cobra.Command{
		Use:   "flat --target TRIPLE [--context user|kernel] [--entry FUNCTION] -o OUT FILE...",
		Short: "Turn C into an image that runs at any address, without a loader",
		Long:  "Turn C sources, objects and archives into an image that runs at any address.\n\nTargets:\n  " + strings.Join(flat.Targets(), "\n  "),
		Example: `  tenon flat --target x86_64-linux-gnu -o plugin.bin plugin.c
  tenon flat --target thumbv6m-none-eabi --entry blink -o blink.bin blink.c
  tenon flat --target aarch64-linux-android --context kernel --exports Module.symvers -o plugin.bin plugin.c`,
		Args:                  needs("a source, an object or an archive"),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, inputs []string) error {
			if err := s.check(inputs); err != nil {
				return usageError(cmd, err)
			}
			return s.run(inputs)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&s.Target, "target", "", "the host's `TRIPLE`")
	f.StringVar((*string)(&s.Context), "context", string(flat.User), "`user|kernel`")
	f.StringVarP(&s.output, "output", "o", "", "write the image to `OUT`, and its description to OUT.json")
	f.StringVar(&s.Entry, "entry", "", "the `FUNCTION` that offset 0 leads to (default: dyncode_entry, or else main)")
	f.StringVar(&s.header, "header", "", "write the image as a C header to `FILE` too")
	f.StringArrayVar(&s.exports, "exports", nil, "allow only the imports in `FILE`, a list or a Module.symvers")
	f.StringArrayVar(&s.kernelFunctions, "kernel-functions", nil, "refuse the names in `FILE` too in user context")
	f.Uint64Var(&s.PageSize, "page-size", 0, "the host's page size, in `BYTES` (default: the target's largest)")
	f.StringVar(&s.Compiler, "cc", "", "the clang `PROGRAM` (default: clang or the newest clang-NN on the PATH)")
	f.StringArrayVarP(&s.includes, "include-dir", "I", nil, "look for headers in `DIR`")
	f.StringArrayVarP(&s.defines, "define", "D", nil, "define a macro, as `NAME[=VALUE]`")
	f.StringVarP(&s.optimise, "optimize", "O", "2", "the `LEVEL`: 0, 1, 2, 3, s, z or g")
	f.StringArrayVar(&s.CompilerFlags, "cflag", nil, "give clang one more `FLAG`")
	f.BoolVarP(&s.compileOnly, "compile", "c", false, "only compile one source, to an object for a later run")
	return cmd
}

func (s *flatFlags) check(inputs []string) error {
	switch {
	case s.Target == "":
		return errors.New("flat needs --target")
	case s.output == "":
		return errors.New("flat needs -o")
	case isStream(s.output):
		return fmt.Errorf("-o needs a plain file, which %s is not", s.output)
	case len(s.optimise) != 1 || !strings.Contains("0123szg", s.optimise):
		return fmt.Errorf("-O takes 0, 1, 2, 3, s, z or g, not %q", s.optimise)
	case s.compileOnly && (len(inputs) > 1 || s.header != "" || s.exports != nil):
		return errors.New("-c takes one source, and neither --header nor --exports")
	}
	_, err := flat.ParseContext(string(s.Context))
	return err
}

func (s *flatFlags) run(inputs []string) (err error) {
	collectLate(256 << 20)
	flags := []string{"-O" + s.optimise}
	for _, dir := range s.includes {
		flags = append(flags, "-I", dir)
	}
	for _, macro := range s.defines {
		flags = append(flags, "-D", macro)
	}
	s.CompilerFlags, s.Warnings = append(flags, s.CompilerFlags...), os.Stderr
	if s.compileOnly {
		object, err := flat.Compile(s.Options, inputs[0])
		if err != nil {
			return err
		}
		return writeOutputs(bytesOutput(s.output, func() []byte { return object }))
	}
	if s.Exports, err = flat.ReadNames(s.exports...); err != nil {
		return err
	}
	if s.KernelFunctions, err = flat.ReadNames(s.kernelFunctions...); err != nil {
		return err
	}
	image, err := flat.Build(s.Options, inputs...)
	if errors.Is(err, flat.ErrNotOffered) {
		return exitError{statusMisfit, err}
	} else if err != nil {
		return err
	}
	for _, note := range image.Notes {
		printNote(note)
	}
	return s.write(image)
}

// write leaves the image for last, so that a new one never has an old description.
func (s *flatFlags) write(image *flat.Image) error {
	name := strings.TrimSuffix(filepath.Base(s.header), filepath.Ext(s.header))
	return writeOutputs(bytesOutput(s.header, func() []byte { return image.Header(name) }),
		bytesOutput(s.output+".json", image.JSON), bytesOutput(s.output, func() []byte { return image.Bytes }))
}
