package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tenon/internal/link"
	"tenon/internal/text"
	"tenon/stubs"
)

type stubsFlags struct {
	stubs.Options
	archive, header, spec   string
	versionScript, loadFrom string
	only, onlyFrom, usedBy  []string
	verify                  []string
	syscalls                string
	verbose                 bool
}

func newStubsCommand() *cobra.Command {
	var s stubsFlags
	cmd := &cobra.Command{
		Use:   "stubs -o OUT.a LIBRARY.so|SPEC|DEF...",
		Short: "Make a static library that loads a shared one on the first call",
		Example: `  tenon stubs -o libz-lazy.a --header libz-lazy.h /usr/lib/x86_64-linux-gnu/libz.so.1
  tenon stubs --write-spec libz.stubs --used-by main.o /usr/lib/x86_64-linux-gnu/libz.so.1
  tenon stubs -o shim.a --export --version-script shim.map /usr/lib/x86_64-linux-gnu/libz.so.1
  tenon stubs -o libps4.a --backend console --syscall-header sys/syscall.h generated/*.c`,
		Args:                  needs("a shared library or a specification"),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, inputs []string) error {
			if err := s.check(); err != nil {
				return usageError(cmd, err)
			}
			return s.run(inputs)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&s.archive, "output", "o", "", "write the archive to `FILE`")
	f.StringVar(&s.header, "header", "", "write a C header for asking what is available to `FILE`")
	f.StringVar(&s.spec, "write-spec", "", "write the specification to `FILE`, or - for standard output")
	f.BoolVar(&s.Export, "export", false, "make the stubs visible to other modules, for a shim library")
	f.StringVar(&s.versionScript, "version-script", "", "write the shim's symbol versions to `FILE`, for the linker")
	f.StringVar(&s.loadFrom, "load-from", "", "have the stubs load the library under the name or path `FILE`")
	f.StringSliceVar(&s.only, "only", nil, "keep only these `NAMES`, separated by commas")
	f.StringArrayVar(&s.onlyFrom, "only-from", nil, "keep only the names in `FILE`, one to a line")
	f.StringArrayVar(&s.usedBy, "used-by", nil, "keep only what the object, archive or program `FILE` uses")
	f.StringArrayVar(&s.verify, "verify", nil, "check the functions against the library, or folder of libraries, at `PATH`")
	f.StringVar(&s.Machine, "arch", "", "`x86-64|aarch64` (default: that of the inputs, or of this computer)")
	f.StringVar((*string)(&s.Backend), "backend", "", "`dlopen|custom|console` (default: dlopen, or custom with --load)")
	f.StringVar(&s.Load, "load", "", "the program's `FUNCTION` that loads a module")
	f.StringVar(&s.Lookup, "lookup", "", "the program's `FUNCTION` that finds a function in a module")
	f.StringVar(&s.syscalls, "syscalls", "wrapped", "`wrapped|direct`: whether FunctionOrSyscall is a Function or a Syscall")
	f.StringVar(&s.SyscallHeader, "syscall-header", "", "take system call numbers from this syscall.h or unistd.h `FILE`")
	f.StringVar(&s.SyscallABI, "syscall-abi", "", "`linux|freebsd` (default: that of the header)")
	f.BoolVarP(&s.verbose, "verbose", "v", false, "list every symbol that is left out")
	return cmd
}

func (s *stubsFlags) check() error {
	if s.versionScript != "" && !s.Export {
		return errors.New("--version-script is for a shim, so it needs --export")
	}
	if !s.needsArchive() && s.spec == "" && s.verify == nil {
		return errors.New("stubs needs -o, --header, --write-spec or --verify")
	}
	s.DirectSyscalls = s.syscalls == "direct"
	if !s.DirectSyscalls && s.syscalls != "wrapped" {
		return fmt.Errorf("--syscalls is wrapped or direct, not %q", s.syscalls)
	}
	if s.Backend == "" && (s.Load != "" || s.Lookup != "") {
		s.Backend = stubs.Custom
	}
	return nil
}

func (s *stubsFlags) needsArchive() bool {
	return s.archive != "" || s.header != "" || s.versionScript != ""
}

func (s *stubsFlags) run(inputs []string) error {
	spec, err := stubs.Read(inputs...)
	if err != nil {
		return err
	}
	if err := s.limit(spec); err != nil {
		return err
	}
	if s.loadFrom != "" {
		if err := spec.LoadFrom(s.loadFrom); err != nil {
			return err
		}
	}
	if s.verify != nil {
		if err := spec.Verify(s.Options, s.verify...); errors.As(err, new(*stubs.MismatchError)) {
			return exitError{statusMisfit, err}
		} else if err != nil {
			return err
		}
	}
	text := bytesOutput(s.spec, spec.Text)
	if !s.needsArchive() {
		return writeOutputs(text)
	}
	archive, err := spec.Build(s.Options)
	if err != nil {
		return err
	}
	s.reportLeftOut(archive.LeftOut)
	script := output{path: s.versionScript, write: archive.WriteVersionScript}
	library := output{path: s.archive, write: func(w io.Writer) error {
		_, err := archive.WriteTo(w)
		return err
	}}
	return writeOutputs(text, bytesOutput(s.header, archive.Header), script, library)
}

func (s *stubsFlags) limit(spec *stubs.Spec) error {
	if s.only == nil && s.onlyFrom == nil && s.usedBy == nil {
		return nil
	}
	names := s.only
	for _, path := range s.onlyFrom {
		list, err := stubs.ReadNames(path)
		if err != nil {
			return err
		}
		names = append(names, list...)
	}
	return spec.Limit(names, s.usedBy)
}

func (s *stubsFlags) reportLeftOut(omissions []stubs.Omission) {
	const usual = 20
	var reasons []stubs.Reason
	names := map[stubs.Reason][]string{}
	for _, o := range omissions {
		if names[o.Reason] == nil {
			reasons = append(reasons, o.Reason)
		}
		names[o.Reason] = append(names[o.Reason], o.Name)
	}
	for _, reason := range reasons {
		var report strings.Builder
		all := names[reason]
		slices.Sort(all)
		fmt.Fprintf(&report, "left out %s, since %s:\n", text.Count(len(all), "symbol"), reason)
		for i, name := range all {
			if i == usual && !s.verbose {
				fmt.Fprintf(&report, "  and %d more, which --verbose lists\n", len(all)-usual)
				break
			}
			fmt.Fprintf(&report, "  %s\n", link.Display(name))
		}
		printNote(report.String())
	}
}
