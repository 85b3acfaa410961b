package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/weak"
)

// weakModulesName is the command's, and that of the script that the binary can stand for.
const weakModulesName = "weak-modules"

// weakModulesFailed is the script's status for every failure.
const weakModulesFailed = 1

// maxModuleList is the most that is read from standard input.
const maxModuleList = 16 << 20

type weakModules struct {
	options                                            weak.Options
	addModules, removeModules, addKernel, removeKernel bool
	dryRun, verbose, deleteModules                     bool
	basedir                                            string
}

func newWeakModulesCommand() *cobra.Command {
	c := &weakModules{options: weak.Options{Initramfs: weak.InitramfsOptions{Always: true}}}
	cmd := &cobra.Command{
		Use:   weakModulesName + " [OPTION...] --add-modules|--remove-modules|--add-kernel [K]|--remove-kernel [K]",
		Short: "Stand in for Red Hat's weak-modules script",
		Long: `Stand in for Red Hat's weak-modules script, as DKMS and RPM scriptlets call it.
Tenon also does so when it is started under that name.

A module that does not fit is no error. K is the running kernel by default.`,
		Example:               `  echo /lib/modules/$(uname -r)/extra/foo.ko | tenon weak-modules --add-modules`,
		DisableFlagsInUseLine: true,
		SilenceErrors:         true,
		SilenceUsage:          true,
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return exitError{weakModulesFailed, usageError(cmd, err)} })
	applyFlags := weakFlags(cmd, &c.options)
	updateFlags(cmd, &c.options, &c.dryRun)
	flags := cmd.Flags()
	flags.BoolVar(&c.addModules, "add-modules", false, "carry over the modules whose paths are on standard input")
	flags.BoolVar(&c.removeModules, "remove-modules", false, "stop carrying the modules whose paths are on standard input")
	flags.BoolVar(&c.addKernel, "add-kernel", false, "give kernel K every module that fits it")
	flags.BoolVar(&c.removeKernel, "remove-kernel", false, "take all links and copies from kernel K")
	flags.BoolVar(&c.verbose, "verbose", false, "print what is done, and why anything is left out")
	flags.BoolVar(&c.deleteModules, "delete-modules", false, "has no effect")
	flags.StringVar(&c.basedir, "basedir", "/", "the system is under `DIR`")
	flags.StringVar(&c.options.Initramfs.Program, "check-initramfs-prog", "", "leave the initramfs of each changed kernel to `PROGRAM` K")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := applyFlags()
		if err == nil {
			err = c.run(cmd, args)
		}
		if err != nil {
			return exitError{weakModulesFailed, err}
		}
		return nil
	}
	return cmd
}

func (c *weakModules) run(cmd *cobra.Command, args []string) error {
	if c.deleteModules {
		printNote("--delete-modules has no effect")
	}
	root, err := kmod.OpenRoot(c.basedir)
	if err != nil {
		return err
	}
	var release string
	switch {
	case c.addModules:
		c.options.Added, err = readModuleList(root)
	case c.removeModules:
		c.options.Removed, err = readModuleList(root)
	case c.addKernel:
		release, err = releaseOrRunning(args)
		c.options.Kernels = []string{release}
	case c.removeKernel:
		if release, err = releaseOrRunning(args); err != nil {
			return err
		}
		changes, err := weak.RemoveKernel(root, release, c.dryRun)
		return cmp.Or(err, c.print(changeTable(changes, c.dryRun).Write))
	default:
		return usageError(cmd, errors.New("name one of --add-modules, --remove-modules, --add-kernel and --remove-kernel"))
	}
	if err != nil || len(c.options.Added)+len(c.options.Removed)+len(c.options.Kernels) == 0 {
		return err
	}
	plan, err := updateOrPlan(root, c.options, c.dryRun)
	if err != nil {
		return err
	}
	// These are only warnings: a kernel's package gives up on a failure, and then the
	// machine has no boot entry for it.
	_ = printEach(lesserErrors(plan))
	if !c.removeModules {
		printLacking(plan.Lacking())
	}
	return cmp.Or(plan.Err(), c.print(func(w io.Writer) { writePlan(w, plan, c.dryRun) }))
}

func (c *weakModules) print(write func(io.Writer)) error {
	if !c.verbose && !c.dryRun {
		return nil
	}
	return printResults(write)
}

// readModuleList returns the paths on standard input as paths in the root. One that
// lies outside the root's folder is taken to be that already.
func readModuleList(root *kmod.Root) (paths []string, err error) {
	input, err := io.ReadAll(io.LimitReader(os.Stdin, maxModuleList+1))
	if err != nil {
		return nil, err
	}
	if len(input) > maxModuleList {
		return nil, fmt.Errorf("the list of modules passes the limit of %d MiB", maxModuleList>>20)
	}
	for _, line := range text.Lines(text.Decode(input)) {
		file, err := filepath.Abs(line)
		if err != nil {
			return nil, err
		}
		if relative, err := filepath.Rel(root.Dir(), file); err == nil && filepath.IsLocal(relative) {
			file = "/" + relative
		}
		paths = append(paths, filepath.ToSlash(file))
	}
	return paths, nil
}

func releaseOrRunning(args []string) (string, error) {
	if len(args) > 0 && args[0] != "" {
		return args[0], nil
	}
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		return "", fmt.Errorf("cannot tell the running kernel: %w\nName a release", err)
	}
	return strings.TrimSpace(string(release)), nil
}
