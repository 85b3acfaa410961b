package weak

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
)

// A candidate is a source as one kernel sees it.
type candidate struct {
	*source
	providers []*candidate
	rest      string // where it would go
	// rival is the installed module of its name that depmod would pick without it.
	rival    string
	standing standing
	withheld bool   // it is not put in place, lest it win
	forms    []form // those that have not been refused

	refusal  string // why it is left out
	problems []kmod.Problem
	warnings []kmod.Problem // of its last verdict
}

// A standing says whether depmod would pick a weak update over its rival.
type standing int

const (
	wins standing = iota
	ties          // the order of the entries on the disk decides
	loses
)

// A chooser finds the best candidates that fit one kernel together.
type chooser struct {
	options  *Options
	check    kmod.Options
	folder   *folder
	families [][]*candidate // the newest first
	byName   map[string][]*candidate
}

// choose returns a candidate for each name that has one. It proposes a set, refuses
// those that the verdict refuses, and proposes again. The checks that read whole
// files wait until the rest have passed.
func (c *chooser) choose() ([]*candidate, error) {
	var last []*candidate
	for {
		chosen := c.propose()
		if !slices.Equal(chosen, last) {
			last = chosen
			if !c.shapeAll(chosen) {
				continue
			}
		}
		changed, err := c.judge(chosen, true)
		if err == nil && !changed {
			changed, err = c.judge(chosen, false)
		}
		if err == nil && !changed {
			changed, err = c.spareDependants(chosen)
		}
		if err != nil || !changed {
			return chosen, err
		}
	}
}

// shapeAll reports whether every candidate has a form.
func (c *chooser) shapeAll(chosen []*candidate) bool {
	var siblings []*kmod.Module
	for _, m := range chosen {
		if m.standing != loses {
			siblings = append(siblings, m.Module)
		}
	}
	parallel.Each(chosen, func(m *candidate) { c.shape(m, siblings) })
	return !slices.ContainsFunc(chosen, func(m *candidate) bool { return m.refusal != "" })
}

// propose picks the newest of each name, such that no module gets a provider from
// another release than the one that it came with.
func (c *chooser) propose() (chosen []*candidate) {
	claims := map[string]*candidate{}
	take := func(m *candidate) {
		members := append([]*candidate{m}, m.providers...)
		if m.refusal != "" || slices.ContainsFunc(members, func(p *candidate) bool { return claims[p.name] != nil && claims[p.name] != p }) {
			return
		}
		for _, p := range members {
			if claims[p.name] == nil {
				claims[p.name] = p
				if p.refusal == "" {
					chosen = append(chosen, p)
				}
			}
		}
	}
	for _, m := range preferred(c.families) {
		take(m)
	}
	// One whose provider is refused may still fit the kernel's module of that name.
	for _, family := range c.families {
		for _, m := range family {
			take(m)
		}
	}
	return chosen
}

// preferred lists the candidates that are not refused, nor any of their providers.
// The newest come first, except that a family gives way to an older one that offers
// the same modules and more.
func preferred(families [][]*candidate) (order []*candidate) {
	sound := make([]map[string]*candidate, len(families))
	offering := map[string][]int{}
	for i, family := range families {
		sound[i] = map[string]*candidate{}
		for _, m := range family {
			if m.refusal == "" && m.refusedProvider() == nil && sound[i][m.name] == nil {
				sound[i][m.name] = m
				offering[m.name] = append(offering[m.name], i)
			}
		}
	}
	listed := make([]bool, len(families))
	var list func(i int)
	list = func(i int) {
		if listed[i] || len(sound[i]) == 0 {
			return
		}
		listed[i] = true
		names := slices.Sorted(maps.Keys(sound[i]))
		for _, j := range offering[names[0]] {
			if len(sound[j]) > len(names) && !slices.ContainsFunc(names, func(name string) bool { return sound[j][name] == nil }) {
				list(j)
			}
		}
		for _, name := range names {
			order = append(order, sound[i][name])
		}
	}
	for i := range families {
		list(i)
	}
	return order
}

func (m *candidate) refusedProvider() *candidate {
	if i := slices.IndexFunc(m.providers, func(p *candidate) bool { return p.refusal != "" }); i >= 0 {
		return m.providers[i]
	}
	return nil
}

// judge reports whether the form of any candidate has been refused. A module counts
// as a provider only where depmod would pick it, and after a tie the others must fit
// both it and its rival.
func (c *chooser) judge(chosen []*candidate, quick bool) (changed bool, err error) {
	options := c.check
	options.Quick = quick
	for level := wins; level <= loses && !changed; level++ {
		if !slices.ContainsFunc(chosen, func(m *candidate) bool { return m.standing == level }) {
			continue
		}
		set := slices.DeleteFunc(slices.Clone(chosen), func(m *candidate) bool { return m.standing > level })
		modules := make([]*kmod.Module, len(set))
		for i, m := range set {
			modules[i] = m.forms[0].Module
		}
		verdicts, err := c.folder.kernel.Check(modules, options)
		if err != nil {
			return false, err
		}
		for i, m := range set {
			m.warnings = verdicts[i].Warnings
		}
		for _, i := range rootCauses(verdicts, func(i int) bool { return level != loses || set[i].standing == loses }) {
			m := set[i]
			if m.problems == nil { // those of the best form say the most
				m.problems = verdicts[i].Problems
			}
			m.forms, changed = m.forms[1:], true
			if len(m.forms) == 0 {
				m.refuse(m.problems)
			}
		}
	}
	return changed, nil
}

// rootCauses returns the failures that count and that are not due to another's, which
// a different provider may yet mend. In a cycle, that is all of them.
func rootCauses(verdicts []kmod.Verdict, counts func(i int) bool) []int {
	var all, roots []int
	failed := map[string]bool{}
	for i := range verdicts {
		if !verdicts[i].Fits() && counts(i) {
			failed[verdicts[i].Module] = true
			all = append(all, i)
		}
	}
	for _, i := range all {
		if !slices.ContainsFunc(verdicts[i].Needs, func(provider string) bool { return failed[provider] }) {
			roots = append(roots, i)
		}
	}
	if roots == nil {
		return all
	}
	return roots
}

func (m *candidate) refuse(problems []kmod.Problem) {
	m.problems, m.refusal = problems, explain(problems)
}

// leftOut says why a candidate was not chosen, blaming its provider where that is the cause.
func (m *candidate) leftOut() Placement {
	state := stateOf(m.problems)
	reason := cmp.Or(m.refusal, "a module that it needs is taken from another release")
	for _, p := range m.providers {
		switch {
		case m.problems == nil || !slices.ContainsFunc(p.Exports, func(e kmod.Export) bool { return e.Name == m.problems[0].Symbol }):
		case stateOf(p.problems) == CannotTell:
			state = CannotTell
			reason = text.Printablef("it needs %s, which may not fit", p.name)
		case p.refusal != "":
			state = NeedsRebuild
			reason = text.Printablef("it needs %s, which does not fit", p.name)
		case p.standing != wins:
			reason += text.Printablef("; depmod's search order does not put %s ahead of %s", weakFolder, p.rival)
		}
	}
	return Placement{State: state, Source: m.inRoot, Reason: reason, Problems: m.problems}
}

// stateOf returns the state of a module that is not known to fit.
func stateOf(problems []kmod.Problem) State {
	if len(problems) == 0 || slices.ContainsFunc(problems, func(p kmod.Problem) bool { return !p.Doubt }) {
		return NeedsRebuild
	}
	return CannotTell
}

// explain puts the root cause in one line.
func explain(problems []kmod.Problem) string {
	reason := problems[0].Message
	if symbol := problems[0].Symbol; symbol != "" {
		reason = text.Printablef("%s: ", symbol) + reason
	}
	if stateOf(problems) == CannotTell {
		reason = "cannot tell whether it fits: " + reason
	}
	if more := len(problems) - 1; more > 0 {
		reason += text.Printablef(" (and %d more)", more)
	}
	// A rebuild is what the state says already.
	if advice := problems[0].Advice; advice != "" && !strings.HasPrefix(advice, "Rebuild the module against") {
		reason += ". " + advice
	}
	return reason
}
