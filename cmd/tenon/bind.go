package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"tenon/bindgen"
	"tenon/internal/text"
)

type bindFlags struct {
	bindgen.Options
	dir, compiler string
	only, short   []string
	verbose       bool
}

func newBindCommand() *cobra.Command {
	var b bindFlags
	cmd := &cobra.Command{
		Use:   "bind -o DIR HEADER... LIBRARY...",
		Short: "Make a Go package from a C header and its library, to build without cgo",
		Example: `  tenon bind -o sqlite /usr/include/sqlite3.h /usr/lib/x86_64-linux-gnu/libsqlite3.a
  tenon bind -o xml --static --pkg-config libxml-2.0 libxml/parser.h libxml/xpath.h
  tenon bind -o geometry --goarch arm64 geometry.h geometry.c`,
		Args:                  needs("a header"),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, inputs []string) error {
			if err := b.check(inputs); err != nil {
				return usageError(cmd, err)
			}
			return b.run()
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&b.dir, "output", "o", "", "write the package to `DIR`")
	f.StringVar(&b.Package, "package", "", "the package's `NAME` (default: as in the folder's Go files, or its own)")
	f.StringVar(&b.GOARCH, "goarch", "", "`amd64|arm64` (default: $GOARCH, or that of this computer)")
	f.StringArrayVar(&b.only, "only", nil, "bind only the functions, variables and types whose C names match `RE`")
	f.StringArrayVar(&b.short, "short", nil, "functions that match `RE` return at once, and never block or call Go")
	f.StringArrayVarP(&b.IncludeDirs, "include-dir", "I", nil, "look for headers in `DIR`")
	f.StringArrayVarP(&b.Defines, "define", "D", nil, "define a macro, as `NAME[=VALUE]`")
	f.StringArrayVarP(&b.LibraryDirs, "library-path", "L", nil, "look for libraries in `DIR`")
	f.StringArrayVarP(&b.Libraries, "library", "l", nil, "use the library libNAME.so or lib`NAME`.a")
	f.StringArrayVar(&b.PkgConfig, "pkg-config", nil, "take flags and libraries from pkg-config's package `NAME`")
	f.BoolVar(&b.Static, "static", false, "have -l and --pkg-config take an archive wherever there is one")
	f.BoolVar(&b.Embed, "embed", false, "put shared libraries in the package, rather than open them by soname")
	f.StringVar(&b.compiler, "cc", "", "the C compiler's `COMMAND`, with any flags (default: $CC, or cc)")
	f.BoolVarP(&b.verbose, "verbose", "v", false, "list every name that is left out")
	return cmd
}

func (b *bindFlags) check(inputs []string) (err error) {
	if b.dir == "" {
		return errors.New("bind needs -o")
	}
	b.Inputs, b.Package = inputs, cmp.Or(b.Package, bindgen.PackageIn(b.dir))
	b.GOARCH, b.Compiler = cmp.Or(b.GOARCH, os.Getenv("GOARCH")), strings.Fields(cmp.Or(b.compiler, os.Getenv("CC")))
	if b.Only, err = pattern("--only", b.only); err != nil {
		return err
	}
	b.Short, err = pattern("--short", b.short)
	return err
}

// pattern returns one that matches whatever any of them does, or nil.
func pattern(flag string, expressions []string) (*regexp.Regexp, error) {
	if expressions == nil {
		return nil, nil
	}
	re, err := regexp.Compile(strings.Join(expressions, "|"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return re, nil
}

func (b *bindFlags) run() error {
	made, err := bindgen.Generate(b.Options)
	if err != nil {
		return err
	}
	if err := made.CheckFolder(b.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	var outputs []output
	for _, f := range made.Files {
		outputs = append(outputs, bytesOutput(filepath.Join(b.dir, f.Name), func() []byte { return f.Data }))
	}
	if err := writeOutputs(outputs...); err != nil {
		return err
	}
	b.reportLeftOut(made.LeftOut)
	return nil
}

func (b *bindFlags) reportLeftOut(omissions []bindgen.Omission) {
	var names []string
	for i, o := range omissions {
		names = append(names, o.Name)
		if i+1 < len(omissions) && omissions[i+1].Reason == o.Reason {
			continue
		}
		named := 3
		if b.verbose {
			named = len(names)
		}
		printNote(text.Printablef("%s: %s", text.Some(names, named), o.Reason))
		names = nil
	}
}
