package relink

import (
	"bytes"
	"debug/elf"
	_ "embed" // for the guard
	"slices"
	"sync"

	"tenon/internal/object"
	"tenon/kmod"
)

//go:embed guard/guard.o
var guardObject []byte

var pieces = sync.OnceValue(func() *file {
	f, err := parseFile("guard.o", guardObject)
	if err != nil {
		panic(err)
	}
	return f
})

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

// addCode appends a piece of guard.S to a section, as a function. The piece's own
// symbols stand for what links says.
func (f *file) addCode(piece, into, function string, links map[string]pointer) uint32 {
	at := f.find(into)
	if at == 0 {
		at = f.add(&section{name: into, Section: object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_EXECINSTR, Align: 16}})
	}
	from, to := pieces(), f.sections[at]
	start, code := uint64(len(to.data)), from.contents(piece)
	to.data = append(to.data, code...)
	for r := range from.references() {
		if r.in.name == piece {
			link, table := links[from.symbols[r.Symbol].name], f.relocsOf(at)
			table.relocs = append(table.relocs, object.Reloc{Offset: start + r.Offset, Type: r.Type, Symbol: link.symbol, Addend: r.Addend + link.offset})
		}
	}
	index := f.define(function, at, start)
	f.symbols[index].Info, f.symbols[index].Size = elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), uint64(len(code))
	return index
}

// entryPoint returns the relocation by which struct module points to a function, or nil.
func (f *file) entryPoint(function string) *object.Reloc {
	for r := range f.references() {
		if r.in.name == thisModuleSection && f.symbols[r.Symbol].name == function {
			return r.Reloc
		}
	}
	return nil
}

// addEntryPoints gives an init function to a module that has none. It then needs an
// exit function too, or it could not be unloaded.
func (f *file) addEntryPoints(initAt, exitAt uint64) *object.Reloc {
	nothing, table := f.addCode(".nothing", stubSection, "tenon_nothing", nil), f.relocsOf(f.find(thisModuleSection))
	if exitAt != 0 && f.entryPoint("cleanup_module") == nil {
		table.relocs = append(table.relocs, object.Reloc{Offset: exitAt, Type: uint32(elf.R_X86_64_64), Symbol: nothing})
	}
	table.relocs = append(table.relocs, object.Reloc{Offset: initAt, Type: uint32(elf.R_X86_64_64), Symbol: nothing})
	return &table.relocs[len(table.relocs)-1]
}

// addGuard puts the guard ahead of the init function, and says so in .modinfo.
func (f *file) addGuard(build kmod.Build, init *object.Reloc, printk string) {
	self := f.globals["__this_module"]
	if self == 0 {
		self = f.define("__this_module", f.find(thisModuleSection), 0)
	}
	init.Symbol = f.addCode(".guard", guardSection, guardSymbol, map[string]pointer{
		"target": {symbol: init.Symbol}, "__this_module": {symbol: self},
		namespaceSymbol: {symbol: f.global(namespaceSymbol)}, "printk": {symbol: f.global(printk)},
	})
	code := f.contents(guardSection)
	expected := code[len(code)-2*utsFieldSize:]
	copy(expected[:utsFieldSize-1], build.Release)
	copy(expected[utsFieldSize:][:utsFieldSize-1], build.Version)

	info := f.sections[f.find(infoSection)]
	info.data = slices.Concat(info.data, []byte("\x00"+kmod.InfoBoundRelease+"="+build.Release+"\x00"+kmod.InfoBoundVersion+"="+build.Version+"\x00"))
}

// removeGuard takes away all of tenon's code, and returns the imports that went with it.
func (f *file) removeGuard() (imports []string) {
	if f.find(guardSection) == 0 {
		return nil
	}
	added := func(s *section) bool { return s != nil && (s.name == guardSection || s.name == stubSection) }
	if init := f.entryPoint(guardSymbol); init != nil && f.globals["init_module"] != 0 {
		init.Symbol = f.globals["init_module"]
	}
	table := f.relocsOf(f.find(thisModuleSection))
	table.relocs = slices.DeleteFunc(table.relocs, func(r object.Reloc) bool { return added(f.home(r.Symbol)) })
	table.removed = len(table.relocs) == 0

	usedByGuard, usedByModule := make([]bool, len(f.symbols)), make([]bool, len(f.symbols))
	for r := range f.references() {
		if added(r.in) {
			usedByGuard[r.Symbol] = true
		} else {
			usedByModule[r.Symbol] = true
		}
	}
	for i, s := range f.symbols {
		if i > 0 && usedByGuard[i] && !usedByModule[i] && s.Section == object.SectionUndefined {
			imports = append(imports, s.name)
			f.removeSymbol(uint32(i))
		}
	}
	f.remove(guardSection)
	f.remove(stubSection)

	var kept [][]byte
	info := f.sections[f.find(infoSection)]
	for entry := range bytes.SplitSeq(info.data, []byte{0}) {
		if key, _, _ := bytes.Cut(entry, []byte("=")); string(key) != kmod.InfoBoundRelease && string(key) != kmod.InfoBoundVersion {
			kept = append(kept, entry)
		}
	}
	info.data = bytes.TrimSuffix(bytes.Join(kept, []byte{0}), []byte{0})
	return imports
}
