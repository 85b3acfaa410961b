package main

import (
	"embed"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"tenon"
	"tenon/internal/text"
)

//go:generate sh demo/build.sh
//go:embed demo/*/*.o demo/*/*.a
var demoFiles embed.FS

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Show what tenon does, with no compiler and no files",
		Example: "  tenon demo",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := demoLinking(); err != nil {
				return err
			}
			return demoKernelVerdict()
		},
	}
}

func demoLinking() error {
	l, err := tenon.New()
	if err != nil {
		fmt.Printf("Linking into this process cannot be shown here: %v.\n", err)
		return nil
	}
	defer l.Close()
	if err := l.Define("report", func(line string) { fmt.Printf("  C calls Go:  %s\n", line) }); err != nil {
		return err
	}
	dir := "demo/" + runtime.GOARCH + "/"
	start := time.Now()
	m, err := l.LoadFS(demoFiles, dir+"words.o", dir+"libhash.a")
	if err != nil {
		return err
	}
	fmt.Printf("Linked words.o and libhash.a into this process in %d µs.\n", time.Since(start).Microseconds())

	var (
		sortWords func(string) int32
		hash      func(string) uint32
	)
	if err := m.Bind("sort_words", &sortWords); err != nil {
		return err
	}
	if err := m.Bind("fnv1a", &hash); err != nil {
		return err
	}
	const words = "tenon mortise dovetail"
	how := ", which uses qsort from the C library"
	if runtime.GOARCH == "mipsle" {
		how = "" // this port has none
	}
	fmt.Printf("  Go calls C:  sort_words(%q)%s\n", words, how)
	count := sortWords(words)
	fmt.Printf("  Go calls C:  fnv1a(\"tenon\") = %#x, from a member of the archive\n", hash("tenon"))
	fmt.Printf("Sorted %s. Unloading the module runs its destructor.\n", text.Count(int(count), "word"))
	return m.Unload()
}
