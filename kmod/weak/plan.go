package weak

import (
	"errors"
	"slices"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/relink"
)

// Options vary a plan. The zero value brings every kernel up to date.
type Options struct {
	// Kernels limits the plan to these installed releases. The default is all that can be booted.
	Kernels []string
	// Added and Removed limit the plan to the modules that a package has installed or
	// is removing, and to those that are carried already. They are paths in the root,
	// anywhere. A removed file may still be there.
	Added, Removed []string
	// Check says what the kernels trust and demand. Its Each, Quick, IgnoreFolders and
	// BuiltFor are not used.
	Check kmod.Options
	// ForgetCertificates stops trusting those that earlier updates were given. A kernel
	// otherwise keeps each for as long as it carries a module that is signed with it.
	ForgetCertificates bool
	// Relink is for the copies of prepared modules. Only its Key and DropBTF are used.
	Relink relink.Options

	// Depmod is the program to run in place of the system's depmod.
	Depmod string
	// Initramfs says how Update treats an initramfs.
	Initramfs InitramfsOptions

	event      Event  // of a hook
	arriving   string // the release that it is adding
	describing bool   // for Status
}

func (o *Options) namesFiles() bool { return o.Added != nil || o.Removed != nil }

// isMidway reports whether a package manager may be in the middle of its work.
func (o *Options) isMidway() bool { return o.namesFiles() || o.event != "" && o.event != Settled }

// covers reports whether a plan is to have a folder's kernel.
func (o *Options) covers(f *folder) bool {
	if len(o.Kernels) > 0 {
		return slices.Contains(o.Kernels, f.release)
	}
	return f.isStaying() || f.release == o.arriving
}

// State is how a kernel comes by a module.
type State string

// The states.
const (
	// Built is a module in the kernel's own extra or updates folder, or another that is not its tree.
	Built State = "built"
	// Linked is a module that fits as it is: a link to it, or a copy where a link would not last.
	Linked State = "linked"
	// Relinked is a copy that is bound to this kernel.
	Relinked State = "relinked"
	// Shadowed is any of those where depmod picks another file, or where a file that
	// tenon did not make is in the way.
	Shadowed State = "shadowed"
	// NeedsRebuild means that no build of the module fits.
	NeedsRebuild State = "needs-rebuild"
	// CannotTell means that tenon cannot tell whether a build fits. Such a build is not carried.
	CannotTell State = "cannot-tell"
	// NeedsUpdate is Status's word for a link, copy or index that Update has yet to make or remove.
	NeedsUpdate State = "needs-update"
	// NeedsInitramfs is Status's word for a module that the initramfs lacks, or has another build of.
	NeedsInitramfs State = "needs-initramfs"
	// Missing means that the machine wants the module, and has no build of it to try.
	Missing State = "missing"
)

// Ready reports whether the kernel gets the module.
func (s State) Ready() bool { return s == Built || s == Linked || s == Relinked }

// Placement is one module's lot with one kernel. Its paths are paths in the root.
type Placement struct {
	Module string `json:"module"`
	Kernel string `json:"kernel"`
	State  State  `json:"state"`
	// Path is the module's file for this kernel, if it has one.
	Path string `json:"path,omitempty"`
	// Source is the original: the one that is used, or else the newest that was tried.
	Source string `json:"source"`
	// Reason is one printable line on why it is not ready, or else a warning. Advice says what to run.
	Reason string `json:"reason,omitempty"`
	Advice string `json:"advice,omitempty"`
	// Problems are those of the verdict behind Reason, if there is one.
	Problems []kmod.Problem `json:"problems,omitempty"`

	awaitsDKMS bool
}

// Action is what a change does.
type Action string

// The actions.
const (
	Link   Action = "link"
	Relink Action = "relink"
	Remove Action = "remove"
	// Refresh leaves a link as it is. The file behind it is not the one that the last
	// update saw, so depmod and the initramfs must see it again.
	Refresh Action = "refresh"
)

// Change is one step in a weak-updates folder. Its paths are paths in the root.
type Change struct {
	Action       Action
	Path, Source string

	rest string // Path, below weak-updates
	data []byte // of a copy
}

// KernelPlan is what one kernel should have, and the way there.
type KernelPlan struct {
	Release string
	// Modules are in the order of their names, and Changes in that of their paths.
	Modules []Placement
	Changes []Change
	// Depmod is set if the kernel's indexes must be made again.
	Depmod bool
	// Err says why this kernel could not be planned or updated. The others are.
	Err error

	// Initramfs is the image that Update has replaced, if any, and InitramfsErr why
	// it could not. The next update then tries again. For Status, it is why the image cannot be read.
	Initramfs    string
	InitramfsErr error

	folder *folder
	next   record           // as it will be
	spares map[string]spare // by their names in keptFolder
	pinned []string         // overrides that settle ties
}

// Plan is what every kernel should have.
type Plan struct {
	// Kernels has the oldest first.
	Kernels []*KernelPlan
	// Unreadable has an error for each source that was left out for that reason.
	Unreadable []error

	sources *sources
}

// Err joins the errors of the kernels.
func (p *Plan) Err() error {
	var errs []error
	for _, k := range p.Kernels {
		errs = append(errs, k.Err)
	}
	return errors.Join(errs...)
}

// NewPlan works out what Update would do. It writes nothing under the root.
func NewPlan(system *kmod.Root, options Options) (*Plan, error) {
	root := rootfs.Root(system.Dir())
	for _, release := range options.Kernels {
		if kernel.Installed(root, release) == nil {
			return nil, errNotInstalled(root, release)
		}
	}
	folders, err := readFolders(system, &options)
	if err != nil {
		return nil, err
	}
	plan := &Plan{sources: readSources(root, folders, &options)}
	plan.Unreadable = plan.sources.unreadable
	for _, f := range filter(folders, options.covers) {
		plan.Kernels = append(plan.Kernels, &KernelPlan{Release: f.release, folder: f, Err: f.err})
	}
	parallel.Each(plan.Kernels, func(k *KernelPlan) {
		if k.Err == nil {
			k.Err = k.plan(plan.sources, &options)
		}
		if k.Err != nil {
			k.Modules, k.Changes, k.Depmod, k.Err = nil, nil, false, text.ErrorIn(k.Release, "%w", k.Err)
		}
	})
	return plan, nil
}

func errNotInstalled(root rootfs.Root, release string) error {
	return errors.New(text.Printablef("no kernel %s is installed under %s", release, string(root)))
}
