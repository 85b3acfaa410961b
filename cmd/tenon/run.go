package main

import (
	"errors"
	"runtime"

	"github.com/spf13/cobra"

	"tenon"
)

// A C program expects the main thread, with its large stack. Other commands let go of it.
func init() { runtime.LockOSThread() }

func newRunCommand() *cobra.Command {
	var (
		program         tenon.Program
		libraries, dirs []string
		gdb, perf       bool
	)
	cmd := &cobra.Command{
		Use:   "run [-L DIR] [-l NAME] [-u SYM] [--entry SYM] FILE... [-- ARG...]",
		Short: "Link objects and archives in memory and run them",
		Long: `Link objects and archives in memory and run them, as if cc had linked them.
The C library, libm, libgcc and libstdc++ are there without a flag.

ERL modules and shared objects are loaded with their dependencies. If nothing
defines main, each module's _start or KModuleMain is called instead.

The exit status is the program's, or 125 if it could not be started.`,
		Example: `  tenon run hello.o
  tenon run query.o libsqlite3.a -- "select 1"
  tenon run -l z --entry self_test codec.o`,
		DisableFlagsInUseLine: true,
		PersistentPreRun:      func(*cobra.Command, []string) {}, // keeps the main thread
		RunE: func(cmd *cobra.Command, files []string) error {
			files, program.Args = splitAtDash(cmd, files)
			if len(files) == 0 {
				return exitError{statusNotStarted, usageError(cmd, errors.New("run needs a file"))}
			}
			program.Sources = sources(files)
			options := []tenon.Option{tenon.WithLibraries(libraries...), tenon.WithLibraryPath(dirs...)}
			if gdb {
				options = append(options, tenon.WithDebugger())
			}
			if perf {
				options = append(options, tenon.WithPerfMap())
			}
			return exitError{statusNotStarted, tenon.Exec(program, options...)}
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return exitError{statusNotStarted, usageError(cmd, err)} })
	flags := cmd.Flags()
	flags.StringArrayVarP(&libraries, "library", "l", nil, "also look for symbols in library `NAME`")
	flags.StringArrayVarP(&dirs, "library-path", "L", nil, "look for libraries and dependencies in `DIR`")
	flags.StringArrayVarP(&program.Roots, "undefined", "u", nil, rootsUsage)
	flags.StringVar(&program.Entry, "entry", "", "call `SYM` instead of main")
	flags.BoolVar(&program.AllowPending, "allow-pending", false, "start even with undefined symbols, and stop if one is called")
	flags.BoolVar(&gdb, "gdb", false, "show the loaded code to gdb")
	flags.BoolVar(&perf, "perf", false, "list the loaded functions in /tmp/perf-PID.map")
	return cmd
}

const rootsUsage = "take `SYM` from the archives, and no archive whole"

func sources(paths []string) []tenon.Source {
	all := make([]tenon.Source, len(paths))
	for i, path := range paths {
		all[i] = tenon.File(path)
	}
	return all
}

// splitAtDash separates a command's own arguments from those after "--".
func splitAtDash(cmd *cobra.Command, args []string) (own, rest []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}
