package stubs

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tenon/internal/text"
)

// hideBounds keeps the bounds of the resolver's sections out of the dynamic symbol table,
// where GNU ld lists them although they are hidden.
const hideBounds = "local:\n\t__start_tenon_*;\n\t__stop_tenon_*;\n"

// WriteVersionScript writes the script, for the linker's --version-script, that gives a
// shim's functions the versions that they have in the real library. A function that has no
// version stays without one, as do the shim's own.
func (a *Archive) WriteVersionScript(w io.Writer) error {
	defaults := map[string][]string{}
	for _, f := range a.functions {
		switch {
		case f.version == "":
		case !text.IsIdentifier(strings.TrimPrefix(f.version, "$"), ".") || strings.ContainsAny(f.name, "\"\n"):
			return f.at.errorf("%v cannot be written in a version script", f)
		case !f.isOld:
			defaults[f.version] = append(defaults[f.version], f.name)
		case defaults[f.version] == nil: // its symbol names the version, which only has to exist
			defaults[f.version] = []string{}
		}
	}
	b := bufio.NewWriterSize(w, 64<<10)
	versions := oldestFirst(slices.Collect(maps.Keys(defaults)))
	if len(versions) == 0 {
		fmt.Fprintf(b, "{\n%s};\n", hideBounds)
	}
	for i, version := range versions {
		fmt.Fprintf(b, "%s {\n", version)
		if len(defaults[version]) > 0 {
			fmt.Fprint(b, "global:\n")
		}
		for _, name := range defaults[version] {
			fmt.Fprintf(b, "\t\"%s\";\n", name)
		}
		if i == 0 {
			fmt.Fprint(b, hideBounds)
		}
		fmt.Fprint(b, "};\n")
	}
	return b.Flush()
}

// oldestFirst sorts versions by their numbers. The loader gives the first version to a
// program that was linked before the library had any.
func oldestFirst(versions []string) []string {
	numbers := regexp.MustCompile(`\d+`)
	keys := make(map[string]string, len(versions))
	for _, version := range versions {
		keys[version] = numbers.ReplaceAllStringFunc(version, func(n string) string { return fmt.Sprintf("%010s", n) })
	}
	slices.SortFunc(versions, func(a, b string) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), cmp.Compare(a, b)) })
	return versions
}
