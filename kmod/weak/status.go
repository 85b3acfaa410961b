package weak

import (
	"slices"

	"tenon/internal/parallel"
	"tenon/kmod"
	"tenon/kmod/relink"
)

// Status returns a plan whose placements say what each kernel has now. A module is
// NeedsUpdate where that is not yet what it should be, and a built one that will not
// load is NeedsRebuild.
func Status(root *kmod.Root, options Options) (*Plan, error) {
	plan, err := NewPlan(root, options)
	if err != nil {
		return nil, err
	}
	parallel.Each(plan.Kernels, func(k *KernelPlan) {
		if k.Err == nil {
			k.Err = k.describe(&options)
		}
	})
	return plan, nil
}

func (k *KernelPlan) describe(options *Options) error {
	placement := func(name string) *Placement {
		return &k.Modules[slices.IndexFunc(k.Modules, func(p Placement) bool { return p.Module == name })]
	}
	for _, change := range k.Changes {
		if change.Action == Link || change.Action == Relink {
			p := placement(moduleName(change.Path))
			p.State, p.Reason = NeedsUpdate, "an update would "+string(change.Action)+" it"
		}
	}
	if len(k.built) == 0 {
		return nil
	}
	modules := make([]*kmod.Module, len(k.built))
	for i, s := range k.built {
		if modules[i] = s.Module; s.prepared != nil && s.prepared.Strategy == kmod.StrategyLoadTime {
			if bound, err := relink.Relink(s.Module, k.kernel, options.Relink); err == nil {
				modules[i] = bound.Module
			}
		}
	}
	check := options.Check
	check.Each, check.Quick, check.IgnoreFolders, check.Certificates = false, false, nil, k.trusted(options)
	verdicts, err := k.kernel.Check(modules, check)
	for i, v := range verdicts {
		if !v.Fits() {
			p := placement(k.built[i].name)
			p.State, p.Reason, p.Problems = NeedsRebuild, explain(v.Problems), v.Problems
		}
	}
	return err
}
