package relink

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/kmod"
	"tenon/kmod/internal/ko"
)

const (
	// The sections that take tenon's code. The kernel frees the first after init.
	guardSection = ".init.text.tenon"
	stubSection  = ".text.tenon"

	thisModuleSection = ".gnu.linkonce.this_module"
	infoSection       = ".modinfo"
	guardSymbol       = "tenon_guard"
	namespaceSymbol   = "init_uts_ns"
	utsFieldSize      = 65
)

// A pointer is what a relocation refers to.
type pointer struct {
	symbol uint32
	offset int64
}

// addCode appends a piece of the machine's code to a section, as a function. The piece's own
// symbols stand for what links says.
func (f *file) addCode(piece, into, function string, links map[string]pointer) uint32 {
	at := f.findOrAdd(into, elf.SHF_ALLOC|elf.SHF_EXECINSTR)
	from, to := f.machine.pieces(), f.Sections[at]
	start, code := uint64(len(to.Data)), from.Contents(piece)
	to.Data = append(to.Data, code...)
	for r := range from.References() {
		if r.In.Name == piece {
			link, table := links[from.Symbols[r.Symbol].Name], f.RelocsOf(at)
			table.Relocs = append(table.Relocs, object.Reloc{
				Offset: start + r.Offset, Type: r.Type, Symbol: link.symbol, Addend: r.Addend + link.offset,
			})
		}
	}
	index := f.Define(function, at, start)
	f.Symbols[index].Info, f.Symbols[index].Size = elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), uint64(len(code))
	return index
}

// entryPoint returns the relocation by which struct module points to a function, or nil.
func (f *file) entryPoint(function string) *object.Reloc {
	for r := range f.References() {
		if r.In.Name == thisModuleSection && f.Symbols[r.Symbol].Name == function {
			return r.Reloc
		}
	}
	return nil
}

// addEntryPoints gives an init function to a module that has none. It then needs an
// exit function too, or it could not be unloaded.
func (f *file) addEntryPoints(initAt, exitAt uint64) *object.Reloc {
	nothing := f.addCode(".nothing", stubSection, "tenon_nothing", nil)
	table := f.RelocsOf(f.Find(thisModuleSection))
	if exitAt != 0 && f.entryPoint("cleanup_module") == nil {
		table.Relocs = append(table.Relocs, object.Reloc{Offset: exitAt, Type: f.arch.Word, Symbol: nothing})
	}
	table.Relocs = append(table.Relocs, object.Reloc{Offset: initAt, Type: f.arch.Word, Symbol: nothing})
	return &table.Relocs[len(table.Relocs)-1]
}

// addGuard puts the guard ahead of the init function, and says so in .modinfo.
func (f *file) addGuard(build kmod.Build, init *object.Reloc, printk string) {
	self := f.Globals["__this_module"]
	if self == 0 {
		self = f.Define("__this_module", f.Find(thisModuleSection), 0)
	}
	init.Symbol = f.addCode(".guard", guardSection, guardSymbol, map[string]pointer{
		"target": {symbol: init.Symbol}, "__this_module": {symbol: self},
		namespaceSymbol: {symbol: f.Global(namespaceSymbol)}, "printk": {symbol: f.Global(printk)},
	})
	code := f.Contents(guardSection)
	expected := code[len(code)-2*utsFieldSize:]
	copy(expected[:utsFieldSize-1], build.Release)
	copy(expected[utsFieldSize:][:utsFieldSize-1], build.Version)

	info := f.Sections[f.Find(infoSection)]
	entries := []string{"", ko.InfoBoundRelease + "=" + build.Release, ko.InfoBoundVersion + "=" + build.Version, ""}
	info.Data = slices.Concat(info.Data, []byte(strings.Join(entries, "\x00")))
}

// removeGuard takes away all of tenon's code, and returns the imports that went with it.
func (f *file) removeGuard() (imports []string) {
	if f.Find(guardSection) == 0 {
		return nil
	}
	added := func(s *section) bool { return s != nil && (s.Name == guardSection || s.Name == stubSection) }
	if init := f.entryPoint(guardSymbol); init != nil && f.Globals["init_module"] != 0 {
		init.Symbol = f.Globals["init_module"]
	}
	table := f.RelocsOf(f.Find(thisModuleSection))
	table.Relocs = slices.DeleteFunc(table.Relocs, func(r object.Reloc) bool { return added(f.Home(r.Symbol)) })
	table.Removed = len(table.Relocs) == 0

	usedByGuard, usedByModule := make([]bool, len(f.Symbols)), make([]bool, len(f.Symbols))
	for r := range f.References() {
		if added(r.In) {
			usedByGuard[r.Symbol] = true
		} else {
			usedByModule[r.Symbol] = true
		}
	}
	for i, s := range f.Symbols {
		if i > 0 && usedByGuard[i] && !usedByModule[i] && s.Section == object.SectionUndefined {
			imports = append(imports, s.Name)
			f.RemoveSymbol(uint32(i))
		}
	}
	f.Remove(guardSection)
	f.Remove(stubSection)

	var kept [][]byte
	info := f.Sections[f.Find(infoSection)]
	for entry := range bytes.SplitSeq(info.Data, []byte{0}) {
		key, _, _ := bytes.Cut(entry, []byte("="))
		if string(key) != ko.InfoBoundRelease && string(key) != ko.InfoBoundVersion {
			kept = append(kept, entry)
		}
	}
	info.Data = bytes.TrimSuffix(bytes.Join(kept, []byte{0}), []byte{0})
	return imports
}
