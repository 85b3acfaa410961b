package ko

import (
	"debug/elf"
	"maps"
	"slices"
	"strings"

	"tenon/internal/object"
)

// A column is a pointer that each entry of a table has.
type column struct {
	offset uint64
	kind   elf.R_X86_64
	// wants are the flags of the section that it leads into. Only a pointer to code must be the module's own.
	wants elf.SectionFlag
	// opcodes are the bytes that the kernel insists on finding there, if it does.
	opcodes string
}

// admitsImport knows that a static call's key is a symbol of its own, with two flags in its lowest bits.
func (col column) admitsImport(name string, addend int64) bool {
	const flags, largestVariable = 3, 64 << 10
	if col == staticCallKey {
		return strings.HasPrefix(name, "__SC") && addend&^flags == 0
	}
	return addend >= 0 && addend < largestVariable
}

var (
	staticCallSite = column{0, elf.R_X86_64_PC32, elf.SHF_EXECINSTR, "\xe8\xe9\x0f"}
	staticCallKey  = column{4, elf.R_X86_64_PC32, elf.SHF_WRITE, ""}
	jumpKey        = column{8, elf.R_X86_64_PC64, elf.SHF_WRITE, ""}
)

// calledImports marks the symbols that the module calls, which shows them to be no variables.
func (c *Contents) calledImports() []bool {
	if c.called != nil {
		return c.called
	}
	c.called = make([]bool, c.Symtab.Len())
	for i := range c.Sections {
		s := &c.Sections[i]
		if !s.IsRelocs() || !c.IsLoaded(c.SectionAt(s.Info)) || c.Sections[s.Info].Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		relocs, _ := c.Relocs(s) // the check of relocations reports damage
		for j := range relocs.Len() {
			if r := relocs.At(j); elf.R_X86_64(r.Type) == elf.R_X86_64_PLT32 && int64(r.Symbol) < int64(len(c.called)) {
				c.called[r.Symbol] = true
			}
		}
	}
	return c.called
}

// A followedTable is one whose pointers the loader follows, and patches code by, before the module starts.
type followedTable struct {
	entrySizes []uint64 // it has had one of these in each release
	columns    []column
}

// followedTableOf has x86-64's tables as they are from Linux 5.10 on.
func followedTableOf(name string) (table followedTable, ok bool) {
	const near, far, code, data = elf.R_X86_64_PC32, elf.R_X86_64_64, elf.SHF_EXECINSTR, elf.SHF_WRITE
	switch name {
	case ".return_sites", ".retpoline_sites", ".call_sites", ".ibt_endbr_seal", ".smp_locks":
		return followedTable{[]uint64{4}, []column{{0, near, code, ""}}}, true
	case "__mcount_loc":
		return followedTable{[]uint64{8}, []column{{0, far, code, ""}}}, true
	case ".parainstructions":
		return followedTable{[]uint64{16}, []column{{0, far, code, ""}}}, true
	case ".static_call_sites":
		return followedTable{[]uint64{8}, []column{staticCallSite, staticCallKey}}, true
	case "__jump_table":
		site := column{0, near, code, "\x0f\x66\xe9\xeb"}
		return followedTable{[]uint64{16}, []column{site, {4, near, code, ""}, jumpKey}}, true
	case ".altinstructions":
		return followedTable{[]uint64{12, 13, 14}, []column{{0, near, code, ""}, {4, near, 0, ""}}}, true
	case "__param":
		return followedTable{[]uint64{40}, []column{{0, far, 0, ""}, {16, far, 0, ""}}}, true
	case "__tracepoints_ptrs":
		return followedTable{[]uint64{4}, []column{{0, near, data, ""}}}, true
	case "_ftrace_events", "_ftrace_eval_map", ".printk_index":
		return followedTable{[]uint64{8}, []column{{0, far, 0, ""}}}, true
	}
	return table, false
}

// BrokenTable names a table with a pointer that is missing or leads astray, or returns "". The kernel
// trusts them all.
func (c *Contents) BrokenTable() string {
	if c.Machine != elf.EM_X86_64 {
		return ""
	}
	for i := range c.Sections {
		s := &c.Sections[i]
		table, followed := followedTableOf(c.SectionName(s))
		isIntact := func(entrySize uint64) bool { return c.isIntact(s, entrySize, table.columns) }
		if followed && c.IsLoaded(s) && !slices.ContainsFunc(table.entrySizes, isIntact) {
			return c.SectionName(s)
		}
	}
	return ""
}

// tailFlagsAgree says whether the static calls whose keys have the lowest bit set are just those that jump.
func (c *Contents) tailFlagsAgree(relocs object.Relocs) bool {
	const entrySize, call = 8, 0xe8
	isJump := map[uint64]bool{}
	isFlagged := map[uint64]bool{}
	for i := range relocs.Len() {
		r := relocs.At(i)
		switch {
		case r.Offset%entrySize == staticCallKey.offset && c.leadsWell(r, staticCallKey):
			key := c.Symtab.At(int(r.Symbol))
			isFlagged[r.Offset/entrySize] = (key.Value+uint64(r.Addend))&1 != 0
		case r.Offset%entrySize == staticCallSite.offset && c.leadsWell(r, staticCallSite):
			site := c.Symtab.At(int(r.Symbol))
			code := c.Bytes(c.SectionAt(site.Section))
			isJump[r.Offset/entrySize] = code[site.Value+uint64(r.Addend)] != call
		}
	}
	return maps.Equal(isJump, isFlagged)
}

func (c *Contents) isIntact(s *object.Section, entrySize uint64, columns []column) bool {
	relocs, err := c.relocsOf(s)
	sound := uint64(0)
	for i := range relocs.Len() {
		r := relocs.At(i)
		for _, col := range columns {
			if r.Offset%entrySize == col.offset && r.Offset < s.Size && c.leadsWell(r, col) {
				sound++
			}
		}
	}
	entries := (s.Size + entrySize - 1) / entrySize
	if err != nil || sound != entries*uint64(len(columns)) {
		return false
	}
	return columns[0] != staticCallSite || c.tailFlagsAgree(relocs)
}

func (c *Contents) leadsWell(r object.Reloc, col column) bool {
	kind := elf.R_X86_64(r.Type)
	if kind == elf.R_X86_64_PLT32 {
		kind = elf.R_X86_64_PC32
	}
	if kind != col.kind || r.Symbol == 0 || int64(r.Symbol) >= int64(c.Symtab.Len()) {
		return false
	}
	symbol := c.Symtab.At(int(r.Symbol))
	if symbol.Section == object.SectionUndefined || symbol.Section == SectionLivepatch {
		isFunction := col == jumpKey && c.calledImports()[r.Symbol]
		return col.wants != elf.SHF_EXECINSTR && !isFunction && col.admitsImport(c.Symtab.Name(symbol), r.Addend)
	}
	home, at := c.SectionAt(symbol.Section), symbol.Value+uint64(r.Addend)
	if !c.IsLoaded(home) || home.Flags&col.wants != col.wants || at > home.Size {
		return false
	}
	code := c.Bytes(home)
	return col.opcodes == "" || at < uint64(len(code)) && strings.IndexByte(col.opcodes, code[at]) >= 0
}
