package kernel

import (
	"strings"

	"tenon/kmod/internal/ko"
)

// BuiltIn has the names of the code that is part of the image, and whether each has a version.
type BuiltIn map[string]bool

// readBuiltIn returns nil if no list is at hand. Before Linux 5.2 there is only one of paths.
func (k *Kernel) readBuiltIn() BuiltIn {
	content, _ := k.builtIn.Text()
	if content == "" {
		return nil
	}
	names := BuiltIn{}
	if !strings.Contains(content, "\x00") {
		for path := range strings.FieldsSeq(content) {
			name, _ := ko.Name(path)
			names[name] = false
		}
		return names
	}
	for entry := range strings.SplitSeq(content, "\x00") {
		if name, rest, ok := strings.Cut(entry, "."); ok {
			names[name] = names[name] || strings.HasPrefix(rest, "version=")
		}
	}
	return names
}

// OwnDepends returns the modules that one of the kernel's own needs, if that is at hand.
func (k *Kernel) OwnDepends(name string) (depends []string, known bool) {
	if k.Tree == nil {
		list, known := k.packagedDepends()[name]
		return strings.Fields(string(list)), known
	}
	file, ok := k.Tree.OwnFile(name)
	if !ok {
		return nil, false
	}
	opened := k.Tree.open(nil, file)
	if opened.Module == nil {
		return nil, false
	}
	return opened.Depends, true
}
