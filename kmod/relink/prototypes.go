package relink

import (
	"bytes"
	"fmt"
	"slices"
	"sort"
	"strings"

	"tenon/internal/object"
	"tenon/kmod/internal/types"
)

// A typeIndex has a line of a name, a tab and a value for each function and variable, whose value
// is its type, and for each member of struct module, named as in "->init", whose value
// is its offset. The lines are sorted, so that it is searched as the cache has it.
type typeIndex []byte

func deriveTypes(f *object.File) ([]byte, error) { return indexTypes(f.Bytes(f.Section(".BTF"))) }

func indexTypes(btf []byte) (typeIndex, error) {
	if len(btf) == 0 {
		return nil, nil
	}
	set, err := types.Load(btf, "", nil)
	if err != nil {
		return nil, err
	}
	var lines []string
	if module := set.Struct("module"); module != nil {
		for _, m := range types.Members(module) {
			lines = append(lines, fmt.Sprintf("->%s\t%d\n", m.Name, m.Offset/8))
		}
	}
	size := 0
	for name, prototype := range set.Prototypes() {
		lines = append(lines, name+"\t"+prototype+"\n")
		size += len(name) + len(prototype)
		if size > maxNames {
			return nil, fmt.Errorf("the kernel's prototypes pass the limit of %d MiB", maxNames>>20)
		}
	}
	slices.Sort(lines)
	return typeIndex(strings.Join(lines, "")), nil
}

func (t typeIndex) lookup(name string) string {
	lineAt := func(i int) []byte { return t[bytes.LastIndexByte(t[:i], '\n')+1:] }
	key := []byte(name + "\t")
	at := sort.Search(len(t), func(i int) bool { return bytes.Compare(lineAt(i), key) >= 0 })
	rest, found := bytes.CutPrefix(t[at:], key)
	if !found {
		return ""
	}
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(value)
}
