package gosource

import (
	"cmp"
	"go/token"
	"slices"
	"strings"

	"tenon/internal/text"
)

// exported keeps a C name but for its first letter.
func exported(name string) string {
	name = text.Underscored(name)
	if first := name[0] | 0x20; first < 'a' || first > 'z' {
		return "X" + name
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

// camel spells a C name in Go's way. An underscore stays only between digits.
func camel(name string) string {
	var b strings.Builder
	isDigit := func(c byte) bool { return c-'0' < 10 }
	for part := range strings.SplitSeq(exported(name), "_") {
		if part == "" {
			continue
		}
		if isDigit(part[0]) && isDigit(b.String()[b.Len()-1]) {
			b.WriteByte('_')
		}
		b.WriteString(strings.ToUpper(part[:1]) + part[1:])
	}
	return b.String()
}

// A scope hands out each name once.
type scope map[string]bool

func newScope(reserved ...string) scope {
	s := scope{}
	for _, name := range reserved {
		s[name] = true
	}
	return s
}

// claim returns the first of some names that is free, or else the last with underscores added.
func (s scope) claim(names ...string) string {
	name := names[len(names)-1]
	if i := slices.IndexFunc(names, func(name string) bool { return !s[name] }); i >= 0 {
		name = names[i]
	}
	for s[name] {
		name += "_"
	}
	s[name] = true
	return name
}

// claimAll names things of one kind, whatever order they come in. Those that would be spelled
// alike all keep their C names, so that none can be taken for another.
func (s scope) claimAll(cNames []string, spell func(string) string) []string {
	order, uses := make([]int, len(cNames)), map[string]int{}
	for i, name := range cNames {
		order[i] = i
		uses[spell(name)]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(cNames[a], cNames[b]) })
	names := make([]string, len(cNames))
	for _, i := range order {
		if usual := spell(cNames[i]); uses[usual] == 1 && !s[usual] {
			names[i] = s.claim(usual)
		}
	}
	for _, i := range order {
		if names[i] == "" {
			names[i] = s.claim(exported(cNames[i]))
		}
	}
	return names
}

// used is what a function's body may mention. Its own variables start with an underscore.
const used = " bool byte int8 int16 int32 int64 uint8 uint16 uint32 uint64 uintptr float32 float64 complex64 " +
	"complex128 string any true false nil bindrt math runtime unsafe tenonLibrary "

// parameterName returns the name for a parameter in Go, which does not hide a type's.
func (s scope) parameterName(name string) string {
	name = strings.TrimLeft(text.Underscored(name), "_0123456789")
	if name == "" {
		return ""
	}
	if name == strings.ToUpper(name) {
		name = strings.ToLower(name)
	}
	name = strings.ToLower(name[:1]) + name[1:]
	if token.IsKeyword(name) || strings.Contains(used, " "+name+" ") {
		name += "_"
	}
	return s.claim(name)
}
