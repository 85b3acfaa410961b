package relink

import (
	"errors"
	"slices"

	"tenon/kmod"
)

// settleAll applies the update table: it gives each entry its state in the target.
func (b *binder) settleAll() error {
	objections, err := b.objections()
	if err != nil {
		return err
	}
	var problems []kmod.Problem
	for i := range b.record.Entries {
		e := &b.record.Entries[i]
		e.State, e.Address, e.Reason = Linked, 0, ""
		err := b.settle(e, objections[e.Name])
		r, refused := errors.AsType[*refusal](err)
		switch {
		case err == nil:
		case !refused:
			return err
		case b.mayBeNull(e, r):
			e.State, e.Address, e.Reason = Null, 0, r.Message
		default:
			r.Symbol = e.Name
			problems = append(problems, r.Problem)
		}
	}
	return b.misfit(problems)
}

// mayBeNull is false for a weak symbol that is unsafe from the start, which is a mistake
// to mend in the source.
func (b *binder) mayBeNull(e *entry, r *refusal) bool {
	switch {
	case !e.Weak:
		return false
	case e.Exported || r.Kind == kindAbsent:
		return true
	case r.Kind == kindEarly && e.At != 0: // a laxer tenon prepared it, and the kernel would follow NULL too
		return false
	}
	return !b.preparing
}

// objections returns what the loader would hold against each symbol if all of them were
// left to it, apart from the lack of a CRC.
func (b *binder) objections() (map[string]*kmod.Problem, error) {
	if len(b.record.Entries) == 0 {
		return nil, nil
	}
	names := b.addCRCs(func(*entry) bool { return true })
	defer b.editVersions(names)
	_, verdict, err := b.write(true)
	objections := map[string]*kmod.Problem{}
	for _, p := range slices.Concat(verdict.Warnings, verdict.Problems) {
		if names[p.Symbol] && p.Kind != kmod.KindMissingCRC && p.Kind != kmod.KindUnsupportedSymbol {
			objections[p.Symbol] = &p
		}
	}
	return objections, err
}

func (b *binder) settle(e *entry, objection *kmod.Problem) error {
	export, err := b.export(e.Name)
	if err != nil {
		return err
	}
	if export != nil && !e.Exported && export.Owner != kmod.Vmlinux {
		export = nil // a module's, which only shares the name
	}
	const advice = "Rebuild the module against this kernel."
	switch {
	case e.CRC != nil && objection != nil && objection.Kind == kmod.KindUncheckedSymbol:
		return nil // it may be in a module that is not at hand
	case export == nil:
	case objection != nil:
		return &refusal{*objection}
	case e.CRC != nil || export.CRC == 0:
		return nil
	case e.Exported:
		return refuse(kmod.KindMissingCRC, advice, "is exported, and the module has no CRC for it")
	default: // it has become an export since, so there is no CRC that could differ
	}
	if !b.record.Strategy.Allows(kmod.Address, e.Weak) {
		if export != nil {
			return refuse(kmod.KindMissingCRC, advice,
				"was not exported when the module was built, so it has no CRC for it")
		}
		return refuse(kindAbsent, "Name the module that exports it, or do without the symbol.", "is not exported")
	}
	e.State = Bound
	e.Address, err = b.locate(e)
	return err
}
