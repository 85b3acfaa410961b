package weak

import (
	"bytes"
	"errors"
	"os"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/ko"
	"tenon/kmod/relink"
)

// A form is a candidate as a kernel could be given it.
type form struct {
	*kmod.Module
	copy []byte // the file to write, unless a link will do
}

// shape gives a candidate its forms, the best first, or else refuses it. Those of a
// prepared module depend on the siblings that it is carried with.
func (c *chooser) shape(m *candidate, siblings []*kmod.Module) {
	original := form{Module: m.Module}
	m.problems = nil
	switch {
	case m.prepared == nil:
		m.forms = []form{original}
		return
	case m.prepared.Strategy == kmod.StrategyLinkTime:
		m.refusal = "its strategy is link-time, which binds it to one kernel"
		return
	}
	options := c.options.Relink
	options.Siblings, options.StableABI, options.IgnoreFolders = siblings, c.check.StableABI, c.check.IgnoreFolders
	options.BuiltFor, options.Vouched = nil, c.check.Vouched
	result, err := relink.Relink(m.Module, c.folder.kernel, options)
	relinked, kept := c.presentCopy(m, result, options)
	if misfit := new(relink.MisfitError); !kept && errors.As(err, &misfit) {
		m.refuse(misfit.Problems)
		return
	} else if !kept && err != nil {
		m.refusal = text.Printablef("%v", err)
		return
	}
	if !kept {
		relinked = form{result.Module, result.Data}
	}
	switch {
	case m.prepared.Strategy == kmod.StrategyLoadTime: // it is judged as it will be bound, and linked as it is
		m.forms = []form{{Module: relinked.Module}}
	case m.prepared.Version == 0: // it may hold addresses, and has no guard
		m.forms = []form{relinked}
	case result != nil && !result.Changed:
		m.forms = []form{original, relinked} // the copy may have a better signature
	default:
		m.forms = []form{relinked, original}
	}
}

// presentCopy returns the copy that the kernel has, if it is as good as a new one. So a
// run without the key, or without DropBTF, does not undo the work of one that had it.
func (c *chooser) presentCopy(m *candidate, fresh *relink.Result, options relink.Options) (form, bool) {
	if c.folder.items[m.rest].digest == "" {
		return form{}, false
	}
	data, _ := os.ReadFile(c.folder.join(weakFolder, m.rest))
	present, err := kmod.ParseModule(m.Path, data)
	if err != nil {
		return form{}, false
	}
	ko.Of(present).Attach(ko.Of(m.Module).Usage)
	matches := func(r *relink.Result) bool {
		return r != nil && bytes.Equal(present.ELF(), r.Module.ELF()) && (options.Key == nil || present.Signer() == r.Module.Signer())
	}
	if !matches(fresh) && !options.DropBTF {
		options.DropBTF = true
		fresh, _ = relink.Relink(m.Module, c.folder.kernel, options)
	}
	return form{present, data}, matches(fresh)
}
