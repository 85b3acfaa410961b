package usage

import (
	"debug/elf"
	"regexp"
	"slices"
	"strings"

	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
)

// takesNames are the kernel's functions that find a symbol by its name.
var takesNames = []string{
	"register_kprobe", "register_kprobes", "register_kretprobe", "register_kretprobes", "register_fprobe",
	"register_fprobe_syms", "ftrace_set_filter", "kallsyms_lookup_name", "__symbol_get", "klp_enable_patch",
}

// useProbed counts as bound by address each symbol whose name the module could give to one of those.
func (f *finder) useProbed(m *ko.Module, elsewhere func(string) *types.Set) {
	if !slices.ContainsFunc(m.Imports, func(i ko.Import) bool { return slices.Contains(takesNames, i.Name) }) {
		return
	}
	identifier := regexp.MustCompile(`^\w+$`)
	for i := range m.Contents.Sections {
		s := &m.Contents.Sections[i]
		if s.Flags&elf.SHF_ALLOC == 0 || s.Flags&elf.SHF_STRINGS == 0 {
			continue
		}
		for literal := range strings.SplitSeq(string(m.Contents.Bytes(s)), "\x00") {
			name := literal[strings.IndexByte(literal, ':')+1:] // a probe may name a module first
			if !identifier.MatchString(name) {
				continue
			}
			t := f.symbolType(name)
			if t == nil {
				if set := elsewhere(name); set != nil {
					f.sets = append(slices.Clip(f.sets), set)
					t = set.Symbol(name)
				}
			}
			f.useSymbol(t)
		}
	}
}
