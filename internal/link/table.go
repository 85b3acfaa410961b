package link

import (
	"debug/elf"
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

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
	// Version is the one that a shared object gave the name by default. Other
	// versions are symbols of their own, named as in "memcpy@GLIBC_2.2.5".
	Version string
}

// Table holds a module's symbols in two flat slices: little to fill at each load,
// nothing for the collector to trace, and readable from a signal handler. It is
// safe for concurrent use.
type Table struct {
	entries []TableEntry
	// records has, for each entry, a byte of kind and scope and then its name.
	records  []byte
	globals  int      // the entries that Lookup searches
	versions []string // for each entry, if there are any

	// A shared object's table is filled only when it has to be: it already has one.
	unread   *Shared
	readOnce sync.Once

	lookups atomic.Int32
	once    sync.Once
	index   map[string]int32
}

// TableEntry is a symbol as a Table stores it.
type TableEntry struct {
	addr uint64
	size uint32
	end  uint32 // of its record
}

func newTable(entries, names int) *Table {
	return &Table{entries: make([]TableEntry, 0, entries), records: make([]byte, 0, names)}
}

func (t *Table) add(name string, addr, size uint64, kind Kind, scope Scope) {
	t.records = append(append(t.records, byte(kind)<<4|byte(scope)), name...)
	t.entries = append(t.entries, TableEntry{addr, uint32(min(size, math.MaxUint32)), uint32(len(t.records))})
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

func (t *Table) record(i int) []byte {
	start := uint32(0)
	if i > 0 {
		start = t.entries[i-1].end
	}
	return t.records[start:t.entries[i].end]
}

func (t *Table) at(i int) Symbol {
	record, e := t.record(i), t.entries[i]
	s := Symbol{Name: object.View(record[1:]), Addr: e.addr, Size: uint64(e.size), Kind: Kind(record[0] >> 4), Scope: Scope(record[0] & 15)}
	if i < len(t.versions) {
		s.Version = t.versions[i]
	}
	return s
}

// RawTable is a table's memory, for the C code that reports crashes. It has either
// entries and records, or a shared object's own symbols and names.
type RawTable struct {
	Entries *TableEntry
	Count   int
	Records *byte
	// Symbols and Names are addresses in the image, and Bias is to be added to values.
	Symbols, Names, Bias uintptr
}

// Raw returns the table's memory.
func (t *Table) Raw() RawTable {
	switch {
	case t.unread != nil:
		return t.unread.rawTable()
	case len(t.entries) == 0:
		return RawTable{}
	}
	return RawTable{Entries: &t.entries[0], Count: len(t.entries), Records: &t.records[0]}
}

// Flat returns the memory that Raw points to for linked objects, and the number of entries.
func (t *Table) Flat() (entries, records []byte, count uint64) {
	size := len(t.entries) * int(unsafe.Sizeof(TableEntry{}))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(t.entries))), size), t.records, uint64(len(t.entries))
}

// Detach makes the table independent of the input's bytes.
func (t *Table) Detach() {
	t.read()
	t.unread = nil
}

func (t *Table) read() {
	if s := t.unread; s != nil {
		t.readOnce.Do(func() {
			// A file that has shrunk has taken the module's code with it.
			_ = object.Guard(func() error { s.listSymbols(t); return nil })
			t.endGlobals()
		})
	}
}

// Globals returns about how many global symbols there are.
func (t *Table) Globals() int {
	t.read()
	return t.globals
}

// All yields every symbol.
func (t *Table) All() iter.Seq[Symbol] { return t.upTo(Local) }

// Exports yields the symbols that other modules can see.
func (t *Table) Exports() iter.Seq[Symbol] { return t.upTo(WeakExport) }

func (t *Table) upTo(narrowest Scope) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		t.read()
		count := t.globals
		if narrowest == Local {
			count = len(t.entries)
		}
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
		if t.unread != nil {
			return t.unread.lookup(name)
		}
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
	t.read()
	t.index = make(map[string]int32, t.globals)
	for i := t.globals - 1; i >= 0; i-- {
		if s := t.at(i); s.Scope != Local {
			t.index[s.Name] = int32(i)
		}
	}
}

// Covering returns the symbol that holds addr, or else the nearest one before it if
// that has no size, as a label in assembly code does not.
func (t *Table) Covering(addr uint64) (nearest Symbol, ok bool) {
	for s := range t.All() {
		if s.Addr > addr || s.Kind > Variable {
			continue
		}
		if addr-s.Addr < s.Size {
			return s, true
		}
		if !ok || s.Addr > nearest.Addr {
			nearest, ok = s, true
		}
	}
	return nearest, ok && nearest.Size == 0
}
