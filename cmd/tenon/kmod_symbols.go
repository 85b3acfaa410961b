package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
)

func newKmodSymbolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "symbols [--root DIR] [--kernel K] [--header] SYMBOL...",
		Short: "Show a symbol's class, owner, CRC and address",
		Long: `Show a symbol's class, owner, CRC and address.

The exit status is 1 if a symbol is absent, except with --header.`,
		Example: `  tenon kmod symbols filp_open kallsyms_lookup_name
  tenon kmod symbols --kernel "$KDIR" --header --strategy relink kallsyms_lookup_name > have.h`,
		Args:                  needs("a symbol"),
		DisableFlagsInUseLine: true,
	}
	openRoot, readList := rootFlag(cmd), stableABIFlag(cmd)
	name := cmd.Flags().StringP("kernel", "k", "", kernelHelp+" (default: the running one, or else the newest)")
	header := cmd.Flags().Bool("header", false, "print HAVE_* defines for C")
	strategyName := cmd.Flags().String("strategy", string(kmod.StrategyExported), "with --header, define _USABLE for strategy `S`")
	cmd.RunE = func(cmd *cobra.Command, symbols []string) error {
		strategy, err := kmod.ParseStrategy(*strategyName)
		if err != nil {
			return usageError(cmd, err)
		}
		root, rootErr := openRoot()
		list, listErr := readList()
		if err := cmp.Or(rootErr, listErr); err != nil {
			return err
		}
		infos, functionsOnly, err := describeSymbols(root, *name, list, symbols)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(infos, func(s kmod.SymbolInfo) bool { return s.Unmapped && s.Class == kmod.Absent }) {
			const lack = "the kernel has no symbol map (a real System.map, or its image), so only exports can be found"
			if *header && strategy.Allows(kmod.Address, false) {
				return errors.New(lack)
			}
			printNote(lack)
		}
		if functionsOnly && slices.ContainsFunc(infos, func(s kmod.SymbolInfo) bool { return s.Class == kmod.Absent }) {
			printNote("the kernel's symbol map lists functions only; unexported variables take its real System.map")
		}
		if !*header {
			return printSymbolInfos(infos)
		}
		defines, err := kmod.Header(infos, strategy)
		return cmp.Or(err, printResults(func(w io.Writer) { fmt.Fprint(w, defines) }))
	}
	return cmd
}

func describeSymbols(root *kmod.Root, name string, list *kmod.StableABI,
	symbols []string) (infos []kmod.SymbolInfo, functionsOnly bool, err error) {
	defer startProgress("Reading the kernel").stop()
	if name == "" {
		if name, err = root.DefaultRelease(); err != nil || name == "" {
			return nil, false, cmp.Or(err, errNoKernel(root))
		}
	}
	k, err := root.Kernel(name)
	infos = make([]kmod.SymbolInfo, len(symbols))
	for i := 0; err == nil && i < len(symbols); i++ {
		infos[i], err = k.Symbol(symbols[i], list)
	}
	if err != nil {
		return nil, false, err
	}
	symbolMap, unmapped := k.Symbols()
	return infos, unmapped == nil && symbolMap.FunctionsOnly(), nil
}

func printSymbolInfos(infos []kmod.SymbolInfo) error {
	var outcome error
	var lines text.Table
	lines.Add("SYMBOL", "CLASS", "OWNER", "CRC", "ADDRESS", "NOTES")
	for _, s := range infos {
		owner, crc, address, notes := "-", "-", "-", ""
		if len(s.Definitions) > 0 {
			owner = kmod.Vmlinux
			address = fmt.Sprintf("%#x", s.Definitions[0].Address)
		}
		if e := s.Export; e != nil {
			owner, crc, notes = e.Owner, e.CRC.String(), exportNotes(e)
		}
		if len(s.Definitions) > 1 {
			address = "-"
			notes = strings.TrimPrefix(fmt.Sprintf("%s, %d definitions", notes, len(s.Definitions)), ", ")
		}
		lines.Add(s.Name, string(s.Class), owner, crc, address, cmp.Or(notes, "-"))
		if s.Class == kmod.Absent {
			outcome = exitError{status: statusMisfit}
		}
	}
	return cmp.Or(printResults(lines.Write), outcome)
}

func exportNotes(e *kmod.Export) string {
	if e.Namespace == "" {
		return gplOnly(e)
	}
	return strings.TrimPrefix(gplOnly(e)+", namespace "+e.Namespace, ", ")
}
