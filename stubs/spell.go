package stubs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// spell writes a name so that the scanner reads it back.
func spell(name string) string {
	if bareLength(name) == len(name) {
		return name
	}
	return strconv.Quote(name)
}

// Text returns the Spec in the specification language, with what was left out as
// comments at the end.
func (s *Spec) Text() []byte {
	var b []byte
	call := func(keyword string, args ...string) {
		b = append(b, keyword...)
		separator := "("
		for _, arg := range args {
			if arg != "" {
				b = append(append(b, separator...), spell(arg)...)
				separator = ", "
			}
		}
		b = append(b, ")\n"...)
	}
	for _, m := range s.modules {
		call("Module", m.name, m.file)
	}
	for _, f := range s.sortedFunctions() {
		switch {
		case f.module == nil && f.alias != "":
			call("SyscallNamed", f.name, f.alias)
		case f.module == nil:
			call("Syscall", f.name)
		case f.alias != "":
			call("FunctionNamed", f.module.name, f.name, f.alias, f.version)
		case f.isOld:
			call("OldVersion", f.module.name, f.name, f.version)
		case f.orSyscall:
			call("FunctionOrSyscall", f.module.name, f.name, f.version)
		default:
			call("Function", f.module.name, f.name, f.version)
		}
	}
	for _, o := range s.leftOut {
		b = fmt.Appendf(b, "// %s: %s\n", spell(o.Name), o.Reason)
	}
	return b
}

// sortedFunctions orders the functions by module and name, for people to read: a
// library has them in the order of their hashes.
func (s *Spec) sortedFunctions() []*function {
	rank := make(map[*module]int, len(s.modules))
	for i, m := range s.modules {
		rank[m] = i + 1
	}
	sorted := make([]*function, len(s.functions))
	for i := range sorted {
		sorted[i] = &s.functions[i]
	}
	slices.SortFunc(sorted, func(a, b *function) int {
		if a.module != b.module {
			return rank[a.module] - rank[b.module]
		}
		if order := strings.Compare(a.name, b.name); order != 0 {
			return order
		}
		return strings.Compare(a.symbol(), b.symbol())
	})
	return sorted
}
