package weak

import (
	"slices"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
)

// spareDependants refuses a candidate that would stop one of the kernel's modules from
// loading, and reports whether there was one.
func (c *chooser) spareDependants(chosen []*candidate) (changed bool, err error) {
	active := slices.DeleteFunc(slices.Clone(chosen), func(m *candidate) bool { return m.standing == loses })
	for _, m := range active {
		broken, problems, err := c.brokenBy(m, active)
		if err != nil {
			return false, err
		}
		if broken != nil {
			m.problems = problems
			verb := "would"
			if stateOf(problems) == CannotTell {
				verb = "might"
			}
			m.refusal = text.Printablef("it %s break the kernel's %s: ", verb, broken.Name) + explain(problems)
			return true, nil
		}
	}
	return false, nil
}

func (c *chooser) brokenBy(m *candidate, active []*candidate) (*kmod.Module, []kmod.Problem, error) {
	k, options := c.folder.kernel, c.check
	options.Quick = true
	files, err := kernel.Of(k).Dependants(m.name, m.Exports, options.IgnoreFolders)
	var users []*kmod.Module
	for _, file := range files {
		if slices.ContainsFunc(active, func(other *candidate) bool { return other.name == moduleName(file) }) {
			continue
		}
		user, err := kmod.OpenModule(file)
		if err != nil {
			return nil, nil, err
		}
		users = append(users, user)
	}
	if users == nil {
		return nil, nil, err
	}
	before, err := k.Check(users, options)
	if err != nil {
		return nil, nil, err
	}
	// Of two exports of one name, the earlier in the set counts.
	set := []*kmod.Module{m.forms[0].Module}
	for _, other := range active {
		if other != m {
			set = append(set, other.forms[0].Module)
		}
	}
	after, err := k.Check(append(set, users...), options)
	if err != nil {
		return nil, nil, err
	}
	for i, user := range users {
		was, v := before[i], after[len(set)+i]
		if was.Loads && !v.Loads || was.CannotTell() && v.Errno != "" {
			return user, v.Problems, nil
		}
	}
	return nil, nil, nil
}
