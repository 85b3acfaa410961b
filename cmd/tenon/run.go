package main

import (
	"errors"
	"runtime"

	"github.com/spf13/cobra"

	"tenon"
)

func init() {
	runtime.LockOSThread() // a C program expects the main thread, with its large stack
	commands = append(commands, newRunCommand)
}

func newRunCommand() *cobra.Command {
	var (
		program         tenon.Program
		libraries, dirs []string
	)
	cmd := &cobra.Command{
		Use:   "run [-L DIR] [-l NAME] [--entry SYM] FILE... [-- ARG...]",
		Short: "Link objects and archives in memory and run them",
		Long: `Link objects and archives in memory and run them, as if cc had linked them.
The C library, libm and libgcc are there without a flag.

The exit status is the program's, or 125 if it could not be started.`,
		Example: `  tenon run hello.o
  tenon run query.o libsqlite3.a -- "select 1"
  tenon run -l z --entry self_test codec.o`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, files []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				files, program.Args = files[:dash], files[dash:]
			}
			if len(files) == 0 {
				return exitError{statusNotStarted, usageError(cmd, errors.New("run needs a file"))}
			}
			program.Sources = sources(files)
			return exitError{statusNotStarted, tenon.Exec(program, tenon.WithLibraries(libraries...), tenon.WithLibraryPath(dirs...))}
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return exitError{statusNotStarted, usageError(cmd, err)} })
	flags := cmd.Flags()
	flags.StringArrayVarP(&libraries, "library", "l", nil, "also look for symbols in library `NAME`")
	flags.StringArrayVarP(&dirs, "library-path", "L", nil, "look for libraries in `DIR` first")
	flags.StringVar(&program.Entry, "entry", "", "call `SYM` instead of main")
	return cmd
}

func sources(paths []string) []tenon.Source {
	all := make([]tenon.Source, len(paths))
	for i, path := range paths {
		all[i] = tenon.File(path)
	}
	return all
}
