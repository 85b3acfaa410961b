package vmlinux

import (
	"debug/elf"

	"tenon/internal/object"
	"tenon/kmod/internal/ko"
)

// maxImageSections is far above the hundred or so that a kernel has.
const maxImageSections = 4096

func (v vmlinux) exports() (all []ko.Export, addresses map[string]uint64, err error) {
	names := v.Section("__ksymtab_strings")
	if v.Type == elf.ET_REL || names == nil || len(v.Sections) > maxImageSections {
		return nil, nil, v.Errorf("not a kernel that loads modules: it has no table of exports")
	}
	addresses = map[string]uint64{}
	flags := v.Bytes(v.Section("__kflagstab"))
	for _, suffix := range []string{"", "_gpl"} {
		table := v.Section("__ksymtab" + suffix)
		if len(v.Bytes(table)) == 0 {
			continue
		}
		var exports []ko.Export
		for _, layout := range exportLayouts() {
			exports = v.exportTable(table, names, layout, addresses)
			if exports != nil {
				break
			}
		}
		crcs := v.Bytes(v.Section("__kcrctab" + suffix))
		if exports == nil || len(crcs) > 0 && !ko.FillCRCs(v.Format, crcs, exports) {
			return nil, nil, v.Errorf("cannot read __ksymtab%s; name the kernel's Module.symvers instead", suffix)
		}
		for i := range exports {
			exports[i].GPLOnly = suffix != "" || i < len(flags) && flags[i]&ko.FlagGPLOnly != 0
		}
		all = append(all, exports...)
	}
	if len(all) == 0 {
		return nil, nil, v.Errorf("its tables of exports are empty, as in a file of debug information only")
	}
	return all, addresses, nil
}

type exportLayout struct {
	relative bool
	fields   int
}

// exportLayouts has fields that are distances or addresses. The third came with Linux 5.4.
func exportLayouts() []exportLayout {
	return []exportLayout{{true, 3}, {true, 2}, {false, 3}, {false, 2}}
}

func (l exportLayout) width(f object.Format) int {
	if l.relative {
		return 4
	}
	return f.WordSize()
}

// exportTable returns nil if the table does not have that layout.
func (v vmlinux) exportTable(table, names *object.Section, layout exportLayout,
	addresses map[string]uint64) []ko.Export {
	data, width := v.Bytes(table), layout.width(v.Format)
	size := width * layout.fields
	if len(data)%size != 0 {
		return nil
	}
	field := func(offset int) uint64 {
		if !layout.relative {
			return v.Word(data[offset:])
		}
		return v.wrap(table.Addr + uint64(offset) + uint64(int32(v.Uint32(data[offset:]))))
	}
	strs, total := v.Bytes(names), 0
	var exports []ko.Export
	for at := 0; at < len(data); at += size {
		e := ko.Export{Name: ko.BoundedName(strs, field(at+width)-names.Addr), Owner: ko.Vmlinux}
		if layout.fields == 3 {
			e.Namespace = ko.BoundedName(strs, field(at+2*width)-names.Addr)
		}
		total += len(e.Name) + len(e.Namespace)
		if e.Name == "" || !isWord(e.Name) || !isWord(e.Namespace) || field(at)-names.Addr < names.Size ||
			total > ko.MaxNamesSize {
			return nil
		}
		exports = append(exports, e)
		addresses[e.Name] = field(at)
	}
	return exports
}
