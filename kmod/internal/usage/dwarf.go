package usage

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
)

// DWARF describes every type that a module's own types lead to, which is much of the kernel. The
// ones that it uses are those of its variables, inlined functions' included, and those that
// nothing refers to, which are there for a cast, a sizeof or an enumerator.

// A debugType is an entry that is a type or refers to one.
type debugType struct {
	tag      dwarf.Tag
	name     string // as types.Name spells it, if it has a layout
	size     int64
	refers   dwarf.Offset
	inHeader bool
}

type debugInfo struct {
	types    map[dwarf.Offset]*debugType
	referred map[dwarf.Offset]bool
	used     []dwarf.Offset
}

// useDWARF notes the kernel's types that the module's DWARF has, and those of them that it uses.
func (f *finder) useDWARF(file *ko.Contents, elsewhere func(string) *types.Set, useAll bool) {
	if file.Section(".debug_info") == nil {
		return
	}
	info := readDWARF(file.Data)
	if info == nil {
		return
	}
	used := info.usedTypes()
	f.declared = map[btf.Type]bool{}
	for _, at := range slices.Sorted(maps.Keys(info.types)) {
		t := info.types[at]
		found := f.lookUp(t)
		if found == nil && used[t] && t.inHeader && t.name != "" {
			if set := elsewhere(t.name); set != nil && !slices.Contains(f.sets, set) {
				f.sets = append(slices.Clip(f.sets), set)
				found = f.lookUp(t)
			}
		}
		for _, same := range found {
			f.declared[same] = true
			if useAll || used[t] {
				f.useWhole(same)
			}
		}
	}
}

// lookUp goes by size as well as name, since a module's own type may be named like the kernel's.
func (f *finder) lookUp(t *debugType) []btf.Type {
	for _, set := range f.sets {
		found := filter(set.Own()[t.name], func(other btf.Type) bool { return types.Size(other) == t.size })
		if found != nil {
			return found
		}
	}
	return nil
}

// usedTypes looks through typedefs, arrays and pointers.
func (d *debugInfo) usedTypes() map[*debugType]bool {
	roots := d.used
	for at := range d.types {
		if !d.referred[at] {
			roots = append(roots, at)
		}
	}
	used := map[*debugType]bool{}
	for _, at := range roots {
		for t := d.types[at]; t != nil && !used[t] && t.tag != dwarf.TagSubroutineType; t = d.types[t.refers] {
			used[t] = true
		}
	}
	return used
}

// readDWARF returns nil if the information is damaged.
func readDWARF(data []byte) (info *debugInfo) {
	defer func() {
		if recover() != nil { // the standard readers are not meant for hostile files
			info = nil
		}
	}()
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	debug, err := file.DWARF()
	if err != nil {
		return nil
	}
	info = &debugInfo{types: map[dwarf.Offset]*debugType{}, referred: map[dwarf.Offset]bool{}}
	if info.read(debug) != nil || len(info.types) == 0 {
		return nil
	}
	for _, t := range info.types {
		if inner := info.types[t.refers]; t.tag == dwarf.TagTypedef && inner != nil {
			t.size = inner.size
		}
	}
	return info
}

func (d *debugInfo) read(debug *dwarf.Data) error {
	var files []*dwarf.LineFile
	var parents []*dwarf.Entry
	for r := debug.Reader(); ; {
		e, err := r.Next()
		if e == nil {
			return err
		}
		switch {
		case e.Tag == 0:
			parents = parents[:max(len(parents)-1, 0)]
		case e.Tag == dwarf.TagCompileUnit:
			files = nil
			if lines, _ := debug.LineReader(e); lines != nil {
				files = lines.Files()
			}
		case len(parents) > 0:
			d.add(e, parents[len(parents)-1], files)
		}
		if e.Children {
			parents = append(parents, e)
		}
	}
}

func (d *debugInfo) add(e, parent *dwarf.Entry, files []*dwarf.LineFile) {
	refers, _ := e.Val(dwarf.AttrType).(dwarf.Offset)
	name, _ := e.Val(dwarf.AttrName).(string)
	d.referred[refers] = true
	t := &debugType{tag: e.Tag, refers: refers}
	t.size, _ = e.Val(dwarf.AttrByteSize).(int64)
	if i, ok := e.Val(dwarf.AttrDeclFile).(int64); ok && i >= 0 && i < int64(len(files)) && files[i] != nil {
		t.inHeader = strings.Contains(files[i].Name, "include/")
	}
	switch e.Tag {
	case dwarf.TagVariable:
		d.used = append(d.used, refers)
	case dwarf.TagFormalParameter:
		if parent.Tag != dwarf.TagSubroutineType && parent.Val(dwarf.AttrDeclaration) == nil {
			d.used = append(d.used, refers)
		}
	case dwarf.TagEnumerator:
		if enum := d.types[parent.Offset]; enum != nil && enum.name == "" {
			enum.name = "enum " + types.AnonymousTag(name)
		}
	case dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType, dwarf.TagTypedef:
		if name != "" {
			t.name = keywords[e.Tag] + name
		}
		d.types[e.Offset] = t
	case dwarf.TagPointerType, dwarf.TagArrayType, dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType,
		dwarf.TagSubroutineType:
		d.types[e.Offset] = t
	}
}

var keywords = map[dwarf.Tag]string{
	dwarf.TagStructType: "struct ", dwarf.TagUnionType: "union ", dwarf.TagEnumerationType: "enum ",
}
