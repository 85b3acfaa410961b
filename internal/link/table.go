package link

import (
	"debug/elf"
	"iter"
	"math"
	"sync"
	"sync/atomic"

	"tenon/internal/object"
)

// Kind is what a symbol names.
type Kind uint8

// The kinds.
const (
	Function Kind = iota
	Variable
	Constant    // an absolute symbol
	ThreadLocal // Addr is its offset in the module's block
)

// Scope is who can see a symbol.
type Scope uint8

// The scopes.
const (
	Export Scope = iota
	WeakExport
	Hidden
	Local
)

// Symbol is a definition in a linked module.
type Symbol struct {
	Name       string
	Addr, Size uint64
	Kind       Kind
	Scope      Scope
}

// Table holds a module's symbols in two flat slices: little to fill at each load,
// nothing for the collector to trace, and readable from a signal handler. It is
// safe for concurrent use.
type Table struct {
	entries []tableEntry
	// records has, for each entry, a byte of kind and scope and then its name.
	records []byte
	globals int // the entries that Lookup searches

	lookups atomic.Int32
	once    sync.Once
	index   map[string]int32
}

type tableEntry struct {
	addr uint64
	size uint32
	end  uint32 // of its record
}

func newTable(entries, names int) *Table {
	return &Table{entries: make([]tableEntry, 0, entries), records: make([]byte, 0, names)}
}

func (t *Table) add(name string, addr, size uint64, kind Kind, scope Scope) {
	t.records = append(append(t.records, byte(kind)<<4|byte(scope)), name...)
	t.entries = append(t.entries, tableEntry{addr, uint32(min(size, math.MaxUint32)), uint32(len(t.records))})
}

func (t *Table) endGlobals() { t.globals = len(t.entries) }

// isListed reports whether a local symbol is worth keeping, to name an address.
func isListed(s *object.Symbol) bool { return s.Type() == elf.STT_FUNC || s.Type() == elf.STT_OBJECT }

func kindIn(section *object.Section, kind elf.SymType) Kind {
	if section.Flags&elf.SHF_EXECINSTR != 0 && kind != elf.STT_OBJECT {
		return Function
	}
	return Variable
}

//go:nosplit
//go:norace
func (t *Table) record(i int) []byte {
	start := uint32(0)
	if i > 0 {
		start = t.entries[i-1].end
	}
	return t.records[start:t.entries[i].end]
}

func (t *Table) at(i int) Symbol {
	record, e := t.record(i), t.entries[i]
	return Symbol{object.View(record[1:]), e.addr, uint64(e.size), Kind(record[0] >> 4), Scope(record[0] & 15)}
}

// All yields every symbol.
func (t *Table) All() iter.Seq[Symbol] { return t.first(len(t.entries), Local) }

// Exports yields the symbols that other modules can see.
func (t *Table) Exports() iter.Seq[Symbol] { return t.first(t.globals, WeakExport) }

func (t *Table) first(count int, narrowest Scope) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := range count {
			if s := t.at(i); s.Scope <= narrowest && !yield(s) {
				return
			}
		}
	}
}

// Lookup finds a global symbol, hidden or not.
func (t *Table) Lookup(name string) (Symbol, bool) {
	// Most modules are asked for a few names, which is quicker without an index.
	const scansPerIndex = 16
	if t.lookups.Load() < scansPerIndex {
		t.lookups.Add(1)
		for i := range t.globals {
			if record := t.record(i); string(record[1:]) == name && Scope(record[0]&15) != Local {
				return t.at(i), true
			}
		}
		return Symbol{}, false
	}
	t.once.Do(t.buildIndex)
	if i, ok := t.index[name]; ok {
		return t.at(int(i)), true
	}
	return Symbol{}, false
}

func (t *Table) buildIndex() {
	t.index = make(map[string]int32, t.globals)
	for i := t.globals - 1; i >= 0; i-- {
		if s := t.at(i); s.Scope != Local {
			t.index[s.Name] = int32(i)
		}
	}
}

// find returns the index of the symbol that holds addr, or else of the nearest
// one before it that has no size, or -1. A signal handler may call it.
//
//go:nosplit
//go:norace
func (t *Table) find(addr uint64) int {
	best := -1
	for i := range t.entries {
		e := &t.entries[i]
		if e.addr > addr || Kind(t.record(i)[0]>>4) > Variable {
			continue
		}
		if addr-e.addr < uint64(e.size) {
			return i
		}
		if best < 0 || e.addr > t.entries[best].addr {
			best = i
		}
	}
	if best >= 0 && t.entries[best].size != 0 {
		return -1
	}
	return best
}

// Covering returns the symbol that addr belongs to.
func (t *Table) Covering(addr uint64) (Symbol, bool) {
	if i := t.find(addr); i >= 0 {
		return t.at(i), true
	}
	return Symbol{}, false
}
