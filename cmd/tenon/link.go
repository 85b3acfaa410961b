package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tenon"
)

type linkFlags struct {
	memory           tenon.Memory
	load             tenon.LoadOptions
	symbols, defines []string
	dirs             []string
	format, output   string
}

func newLinkCommand() *cobra.Command {
	var f linkFlags
	cmd := &cobra.Command{
		Use:   "link --base ADDR [--symbols MAP] [--format bin|elf] -o OUT FILE... [-- ARG...]",
		Short: "Link modules for another machine's memory",
		Long: `Link objects, archives, ERL modules and shared objects for another machine's memory.

OUT goes at the base address, and its first byte is the entry point: a C function
that runs the modules' initialisers and start functions in order. OUT.json maps the
modules, their symbols and imports, and the references that are still pending.`,
		Example: `  tenon link --base 0x200000 --symbols host.elf -o game.bin game.erl
  tenon link --base 0xc0400000 --define log=0xc0101230 --format elf -o mods.elf a.so b.so`,
		Args:                  needs("a file"),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, files []string) error {
			if f.format != "bin" && f.format != "elf" {
				return usageError(cmd, fmt.Errorf("--format is %q, expected bin or elf", f.format))
			}
			files, f.load.Args = splitAtDash(cmd, files)
			err := f.link(files)
			if undefined := new(tenon.UndefinedError); errors.As(err, &undefined) {
				undefined.Advice = "Name what defines them, give their addresses with --symbols or --define, or pass --allow-pending."
			}
			if errors.Is(err, tenon.ErrUndefined) || errors.Is(err, tenon.ErrDuplicate) {
				return exitError{statusMisfit, err}
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&f.memory.Base, "base", 0, "put the image at `ADDR`")
	flags.StringArrayVar(&f.symbols, "symbols", nil, "read the host's symbols from `MAP`: an ELF file, a System.map or nm's output")
	flags.StringArrayVar(&f.defines, "define", nil, "give the host a symbol, as `NAME=ADDR`")
	flags.StringVar(&f.format, "format", "bin", "write a raw image (bin) or an executable (elf)")
	flags.StringVarP(&f.output, "output", "o", "", "write the image to `OUT`, and its map to OUT.json")
	flags.StringArrayVarP(&f.dirs, "library-path", "L", nil, "also look for dependencies in `DIR`")
	flags.StringArrayVarP(&f.load.Roots, "undefined", "u", nil, rootsUsage)
	flags.BoolVar(&f.load.AllowPending, "allow-pending", false, "leave references that nothing defines at address 0")
	flags.Uint64Var(&f.memory.PageSize, "page-size", 0, "align code, constants and variables to `N` bytes (default: the machine's page)")
	_, _ = cmd.MarkFlagRequired("base"), cmd.MarkFlagRequired("output")
	return cmd
}

func (f *linkFlags) hostSymbols() (map[string]uint64, error) {
	all := map[string]uint64{}
	for _, path := range f.symbols {
		symbols, err := tenon.ReadSymbols(tenon.File(path))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, symbols)
	}
	for _, define := range f.defines {
		name, value, _ := strings.Cut(define, "=")
		addr, err := strconv.ParseUint(value, 0, 64)
		if err != nil || name == "" {
			return nil, fmt.Errorf("--define is %q, expected NAME=ADDR as in puts=0x80001000", define)
		}
		all[name] = addr
	}
	return all, nil
}

func (f *linkFlags) link(files []string) error {
	symbols, err := f.hostSymbols()
	if err != nil {
		return err
	}
	l, err := tenon.New(tenon.WithMemory(f.memory), tenon.WithLibraryPath(f.dirs...))
	if err != nil {
		return err
	}
	for name, addr := range symbols {
		if err := l.Define(name, addr); err != nil {
			return err
		}
	}
	if _, err := l.LoadWith(f.load, sources(files)...); err != nil {
		return err
	}
	image, err := l.Image(f.load.AllowPending)
	if err != nil {
		return err
	}
	return f.write(image)
}

func (f *linkFlags) write(image *tenon.Image) error {
	product := bytesOutput(f.output, func() []byte { return image.Bytes })
	if f.format == "elf" {
		product = output{f.output, image.WriteELF, true}
	}
	if isStream(f.output) {
		return writeOutputs(product)
	}
	return writeOutputs(output{path: f.output + ".json", write: func(w io.Writer) error { return writeJSON(w, image) }}, product)
}
