package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tenon"
	"tenon/internal/link"
	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
)

func newInspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect [--json] FILE...",
		Short: "Say what a file is, needs and offers",
		Example: `  tenon inspect query.o
  tenon inspect --json libz.a | jq -r '.[].needs[].name'`,
		Args:                  needs("a file"),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, paths []string) error { return inspect(paths, asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print an array with one element per file")
	return cmd
}

func inspect(paths []string, asJSON bool) error {
	collectLate(32 << 20)
	var failure error
	infos := []inspection{}
	for _, path := range paths {
		info, err := inspectFile(path)
		if err != nil {
			printError(err)
			failure = errReported
			continue
		}
		infos = append(infos, info)
	}
	if asJSON {
		return cmp.Or(printJSON(infos), failure)
	}
	err := printResults(func(w io.Writer) {
		for _, info := range infos {
			info.write(w)
		}
	})
	return cmp.Or(err, failure)
}

// An inspection is what is said of one file. It also serves as its JSON.
type inspection interface{ write(w io.Writer) }

func inspectFile(path string) (inspection, error) {
	if _, isModule := kmod.ModuleName(path); isModule {
		return inspectModule(path)
	}
	info, err := tenon.Inspect(tenon.File(path))
	return objectInfo{info}, err
}

type objectInfo struct{ *tenon.Info }

func (info objectInfo) write(w io.Writer) {
	fmt.Fprintf(w, "%s: %s", text.Printable(info.File), info.Kind)
	if info.Kind == "archive" {
		fmt.Fprintf(w, " of %s", text.Count(len(info.Members), "member"))
	}
	if info.Machine != "" {
		fmt.Fprintf(w, " for %s", info.Machine)
	}
	fmt.Fprintln(w)
	writeFields(w, [][2]string{
		{"id", info.ID}, {"version", info.Version}, {"copyright", info.Copyright}, {"depends on", strings.Join(info.Dependencies, ", ")},
	})

	fmt.Fprintf(w, "  needs %s\n", text.Count(len(info.Needs), "symbol"))
	needs := text.Table{Indent: "    "}
	for _, n := range info.Needs {
		needs.Add(link.Display(n.Name), when(n.Weak, "weak"))
	}
	needs.Write(w)

	fmt.Fprintf(w, "  offers %s\n", text.Count(len(info.Offers), "symbol"))
	offers := text.Table{Indent: "    "}
	offers.Grow(len(info.Offers), 3)
	names := displayNames(info.Offers)
	for i, o := range info.Offers {
		offers.Add(names[i], o.Kind, strconv.FormatUint(o.Size, 10)+" bytes", when(o.Weak, "weak"))
	}
	offers.Write(w)
}

// displayNames uses every core, since demangling is most of the time for a C++ library.
func displayNames(offers []tenon.Offer) []string {
	const share = 512
	names := make([]string, len(offers))
	parallel.For((len(offers)+share-1)/share, func(part int) {
		for i := part * share; i < min((part+1)*share, len(offers)); i++ {
			names[i] = link.Display(offers[i].Name)
		}
	})
	return names
}
