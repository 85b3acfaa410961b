package weak

import (
	"slices"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/relink"
)

// Status returns a plan whose placements say what each kernel has now. A kernel will get
// every out-of-tree driver that the machine has or wants only if each state is Ready, and
// the plan has no error of any kind.
func Status(system *kmod.Root, options Options) (*Plan, error) {
	options.describing = true
	plan, err := NewPlan(system, options)
	if err != nil {
		return nil, err
	}
	images := plan.readImages()
	parallel.Each(plan.Kernels, func(k *KernelPlan) {
		if k.Err != nil {
			return
		}
		k.describeChanges()
		k.Err = k.describeBuilds(plan.sources, &options)
		if err := k.describeInitramfs(images); err != nil {
			k.InitramfsErr = text.ErrorIn(k.Release, "cannot tell whether the initramfs is right: %w", err)
		}
	})
	return plan, nil
}

func (k *KernelPlan) describeChanges() {
	needsUpdate := func(p *Placement, reason string) {
		p.State, p.Reason, p.Advice = NeedsUpdate, reason, "Run: "+k.updateCommand()
	}
	for _, change := range k.Changes {
		name := moduleName(change.Path)
		if k.placement(name) == nil {
			k.Modules = append(k.Modules, Placement{Module: name, Kernel: k.Release, Path: change.Path,
				Source: change.Source})
		}
		if p := k.placement(name); p.State == "" || p.State.Ready() {
			needsUpdate(p, text.Printablef("an update would %s %s", change.Action, change.Path))
		}
	}
	for i := range k.Modules {
		if p := &k.Modules[i]; p.State.Ready() && k.folder.misindexed(*p) != "" {
			needsUpdate(p, k.folder.misindexed(*p))
		}
	}
}

func (k *KernelPlan) placement(name string) *Placement {
	if i := slices.IndexFunc(k.Modules, func(p Placement) bool { return p.Module == name }); i >= 0 {
		return &k.Modules[i]
	}
	return nil
}

// describeBuilds judges the kernel's own builds, which a plan takes as they are.
func (k *KernelPlan) describeBuilds(all *sources, options *Options) error {
	var built []*Placement
	var modules []*kmod.Module
	for i := range k.Modules {
		p := &k.Modules[i]
		if p.State != Built {
			continue
		}
		m, err := k.asLoaded(p.Path, all, options)
		if err != nil {
			p.State, p.Reason = NeedsRebuild, text.Printablef("%v", err)
			*p = k.adviseRebuild(*p, nil)
			continue
		}
		built = append(built, p)
		modules = append(modules, m)
	}
	if built == nil {
		return nil
	}
	verdicts, err := k.folder.kernel.Check(modules, k.checkOptions(options))
	for i, v := range verdicts {
		if v.Fits() {
			continue
		}
		p := built[i]
		p.State, p.Reason, p.Problems = stateOf(v.Problems), explain(v.Problems), v.Problems
		if p.State == NeedsRebuild {
			*p = k.adviseRebuild(*p, all.find(p.Path))
		}
	}
	return err
}

// asLoaded returns the module in a file as the kernel will be given it.
func (k *KernelPlan) asLoaded(inRoot string, all *sources, options *Options) (*kmod.Module, error) {
	s := all.find(inRoot)
	if s == nil || s.err != nil {
		return k.folder.open(inRoot)
	}
	if s.prepared != nil && s.prepared.Strategy == kmod.StrategyLoadTime {
		if bound, err := relink.Relink(s.Module, k.folder.kernel, options.Relink); err == nil {
			return bound.Module, nil
		}
	}
	return s.Module, nil
}

func (k *KernelPlan) describeInitramfs(images *images) error {
	own := images.of[k.folder]
	if own == nil || len(k.Modules) == 0 {
		return nil
	}
	if own.err != nil {
		return own.err
	}
	for i := range k.Modules {
		p := &k.Modules[i]
		if !p.State.Ready() {
			continue
		}
		reason, err := images.fault(own, p)
		if err != nil {
			return err
		}
		if reason != "" {
			p.State, p.Reason, p.Advice = NeedsInitramfs, reason, "Run: tenon kmod update"
		}
		// Any other image could show that the module is needed.
		unread := slices.IndexFunc(images.all, func(other *image) bool { return other.err != nil })
		if at, _ := own.Module(k.Release, p.Module); at == "" && reason == "" && unread >= 0 {
			return images.all[unread].err
		}
	}
	return nil
}
