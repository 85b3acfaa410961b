//go:build linux && amd64

package flat_test

import (
	"strings"
	"testing"

	"tenon/flat"
	"tenon/internal/testenv"
)

func importNames(image *flat.Image) string {
	var names []string
	for _, i := range image.Imports {
		names = append(names, i.Name)
		if i.Weak {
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

// Apple's callers trust a narrow result to fill its register.
func TestMissingImportInNarrowResults(t *testing.T) {
	t.Parallel()
	const target = "aarch64-apple-macos"
	for _, result := range []string{"_Bool", "unsigned char", "signed char", "unsigned short"} {
		source := testenv.Write(t, "p.c", []byte("typedef "+result+` R;
			#include "host.h"
			#ifndef HOST
			R f(void);
			R dyncode_entry(void) { return f(); }
			#else
			int run(void *image) { return ((R (*)(resolver *, void *))image)(0, 0) - (R)-2; }
			#endif`))
		buildHost(t, target, source).check(t, build(t, flat.Options{Target: target, CompilerFlags: []string{"-Itestdata/cases"}}, source))
	}
}
