package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tenon"
)

type linkFlags struct {
	memory           tenon.Memory
	load             tenon.LoadOptions
	symbols, defines []string
	dirs, provided   []string
	format, output   string
}

func newLinkCommand() *cobra.Command {
	var f linkFlags
	cmd := &cobra.Command{
		Use:   "link --base ADDR [--data ADDR] [--symbols FILE[@ADDR]] -o OUT FILE... [-- ARG...]",
		Short: "Link modules for another machine's memory",
		Long: `Link objects, archives, ERL modules and shared objects for another machine's memory.

OUT goes at the base address, and its first byte is the entry point: a C function
that runs the modules' initialisers and start functions in order. OUT.json maps the
modules, their symbols and imports, the references that are still pending, and a
second entry that runs the finalisers.`,
		Example: `  tenon link --base 0x200000 --symbols host.elf -o game.bin game.erl
  tenon link --base 0x8040000 --data 0x20008000 --symbols firmware.elf -o app.bin app.o
  tenon link --base 0xc0400000 --define log=0xc0101230 --format elf -o mods.elf a.so b.so`,
		Args:                  needs("a file"),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, files []string) error {
			if f.format != "bin" && f.format != "elf" {
				return usageError(cmd, fmt.Errorf("--format is %q, expected bin or elf", f.format))
			}
			files, f.load.Args = splitAtDash(cmd, files)
			if cmd.Flags().Changed("data") && f.memory.Data == 0 {
				return usageError(cmd, errors.New("--data cannot be 0, where a variable's address would be null"))
			}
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
	flags.Uint64Var(&f.memory.Data, "data", 0, "put the variables at `ADDR`, in RAM, apart from an image in flash")
	flags.StringArrayVar(&f.symbols, "symbols", nil, "link against `FILE[@ADDR]`: the host's ELF file, a System.map, "+
		"nm's output, or an earlier link's ELF file or map")
	flags.StringArrayVar(&f.provided, "provided", nil, "the host supplies the dependency `ID`")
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

// splitAddress takes FILE@ADDR apart, unless a file has that whole name.
func splitAddress(arg string) (path string, addr uint64, isMoved bool) {
	at := strings.LastIndexByte(arg, '@')
	addr, err := strconv.ParseUint(arg[at+1:], 0, 64)
	if _, missing := os.Stat(arg); at <= 0 || err != nil || missing == nil {
		return arg, 0, false
	}
	return arg[:at], addr, true
}

func readHost(arg string) (*tenon.Host, error) {
	path, addr, isMoved := splitAddress(arg)
	if isMoved {
		return tenon.ReadHostAt(tenon.File(path), addr)
	}
	return tenon.ReadHost(tenon.File(path))
}

// hosts returns those of --symbols, and last one with the symbols of --define.
func (f *linkFlags) hosts() (hosts []*tenon.Host, err error) {
	for _, arg := range f.symbols {
		host, err := readHost(arg)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	defined := map[string]uint64{}
	for _, define := range f.defines {
		name, value, _ := strings.Cut(define, "=")
		if defined[name], err = strconv.ParseUint(value, 0, 64); err != nil || name == "" {
			return nil, fmt.Errorf("--define is %q, expected NAME=ADDR as in puts=0x80001000", define)
		}
	}
	return append(hosts, &tenon.Host{Symbols: defined}), nil
}

func (f *linkFlags) link(files []string) (err error) {
	collectLate(256 << 20)
	if f.memory.Hosts, err = f.hosts(); err != nil {
		return err
	}
	f.memory.DebugInfo = f.format == "elf"
	l, err := tenon.New(tenon.WithMemory(f.memory), tenon.WithLibraryPath(f.dirs...), tenon.WithProvided(f.provided...))
	if err != nil {
		return err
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
