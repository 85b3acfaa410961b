//go:build linux && amd64

package flat_test

import (
	"strings"
	"testing"

	"tenon/flat"
)

func importNames(image *flat.Image) string {
	var names []string
	for _, i := range image.Imports {
		if names = append(names, i.Name); i.Weak {
			names[len(names)-1] += "?"
		}
	}
	return strings.Join(names, " ")
}

func TestEveryTargetRuns(t *testing.T) {
	for _, c := range []struct {
		name     string
		resolver flat.Resolver
		imports  string
		levels   []string
	}{
		{"pure", flat.NoResolver, "", []string{"-O2"}},
		{"explicit", flat.OwnResolver, "", []string{"-O2"}},
		{"mixed", flat.OwnResolver, "negate", []string{"-O2"}},
		{"automatic", flat.AddedResolver, "_negate absent? absent_data? counters is_negate present? weigh weigh_list", []string{"-O2", "-O0"}},
		{"helpers", flat.NoResolver, "", []string{"-O2", "-Oz"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			eachTarget(t, func(t *testing.T, target string) {
				source := "testdata/cases/" + c.name + ".c"
				h := buildHost(t, target, source)
				for _, context := range contexts {
					for _, level := range c.levels {
						image := build(t, flat.Options{Target: target, Context: context, CompilerFlags: []string{level}}, source)
						if image.Entry.Resolver != c.resolver || importNames(image) != c.imports {
							t.Errorf("%s %s: resolver %s, imports %q", context, level, image.Entry.Resolver, importNames(image))
						}
						h.check(t, image)
						if context == flat.Kernel {
							checkKernelCode(t, image)
						}
					}
				}
			})
		})
	}
}
