package main

import (
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"tenon"
	"tenon/internal/link"
	"tenon/internal/text"
	"tenon/kmod"
)

func init() { commands = append(commands, newInspectCommand) }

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
	collectRarely()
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
	var err error
	if asJSON {
		err = printJSON(infos)
	} else {
		err = printResults(func(w io.Writer) {
			for _, info := range infos {
				info.write(w)
			}
		})
	}
	if err != nil {
		return err
	}
	return failure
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
	about := table{indent: "  "}
	for _, row := range [][]string{
		{"id", info.ID}, {"version", info.Version}, {"copyright", info.Copyright}, {"depends on", strings.Join(info.Dependencies, ", ")},
	} {
		if row[1] != "" {
			about.add(row...)
		}
	}
	about.write(w)
	weak := map[bool]string{true: "weak"}

	fmt.Fprintf(w, "  needs %s\n", text.Count(len(info.Needs), "symbol"))
	needs := table{indent: "    "}
	for _, n := range info.Needs {
		needs.add(link.Display(n.Name), weak[n.Weak])
	}
	needs.write(w)

	fmt.Fprintf(w, "  offers %s\n", text.Count(len(info.Offers), "symbol"))
	offers := table{indent: "    "}
	names := displayNames(info.Offers)
	for i, o := range info.Offers {
		offers.add(names[i], o.Kind, strconv.FormatUint(o.Size, 10)+" bytes", weak[o.Weak])
	}
	offers.write(w)
}

// displayNames uses every core, since demangling is most of the time for a C++ library.
func displayNames(offers []tenon.Offer) []string {
	names, share := make([]string, len(offers)), max(len(offers)/runtime.GOMAXPROCS(0)+1, 1000)
	var workers sync.WaitGroup
	for start := 0; start < len(offers); start += share {
		workers.Go(func() {
			for i := start; i < min(start+share, len(offers)); i++ {
				names[i] = link.Display(offers[i].Name)
			}
		})
	}
	workers.Wait()
	return names
}
