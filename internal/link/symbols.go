package link

import (
	"debug/elf"
	"hash/maphash"
	"math/bits"
	"strings"
)

type state uint8

const (
	undefined state = iota
	offered         // an archive member defines it: see pull.go
	common
	defined   // in a section of an object
	absolute  // at a fixed address
	synthetic // at the start or end of a group
	imported
	late
	discarded // in a section that is not loaded
)

type flags uint8

const (
	weak       flags = 1 << iota // the definition may be overridden
	hidden                       // not exported
	referenced                   // some object names it
	required                     // some object names it, and not weakly
	special                      // relocations against it take the slow path
	viaStub                      // its address is that of its stub
	local
)

// symbol is a global symbol, or a local one that needs more than an address.
type symbol struct {
	name string
	// value is an offset in a section or group until Apply makes it an address.
	value uint64
	size  uint64
	owner *input
	// section is an index in owner, or a group for a common or synthetic symbol.
	section    uint32
	slot, stub uint32 // one more than the index, or 0
	state      state
	flags      flags
	kind       symbolType
}

// symbolType is an elf.SymType in a byte.
type symbolType uint8

func (s *symbol) is(kind elf.SymType) bool { return s.kind == symbolType(kind) }
func (s *symbol) has(f flags) bool         { return s.flags&f != 0 }

// inImage reports whether the symbol's address moves with the image.
func (s *symbol) inImage() bool {
	return s.state == defined || s.state == common || s.state == synthetic || s.has(viaStub)
}

// Two symbols stand for many local ones.
const (
	plainLocal     = 0
	discardedLocal = 1
)

// symbolTable is an open-addressed hash table, which touches much less fresh
// memory than a Go map.
type symbolTable struct {
	all   []symbol
	slots []hashSlot
	seed  maphash.Seed
}

type hashSlot struct{ hash, id uint32 }

func newSymbolTable(expected int, room *scratch) symbolTable {
	t := symbolTable{
		all:   make([]symbol, 2, expected+2),
		slots: take[hashSlot](room, 1<<bits.Len(uint(expected+expected/3+2))),
		seed:  maphash.MakeSeed(),
	}
	clear(t.slots) // a fresh page that is read before it is written faults twice
	t.all[plainLocal] = symbol{state: defined, flags: local}
	t.all[discardedLocal] = symbol{state: discarded, flags: local | special}
	return t
}

func (t *symbolTable) probe(name string) (*hashSlot, uint32) {
	hash := uint32(maphash.String(t.seed, name))
	mask := uint32(len(t.slots) - 1)
	for i := hash; ; i++ {
		if s := &t.slots[i&mask]; s.id == 0 || s.hash == hash && t.all[s.id].name == name {
			return s, hash
		}
	}
}

// intern returns the id of a global name, adding it as undefined if it is new.
func (t *symbolTable) intern(name string) uint32 {
	slot, hash := t.probe(name)
	if slot.id != 0 {
		return slot.id
	}
	if at := strings.IndexByte(name, '@'); at > 0 && strings.HasPrefix(name[at:], "@@") {
		return t.intern(name[:at]) // a default version also answers to the bare name
	}
	id := t.add(symbol{name: name})
	*slot = hashSlot{hash, id}
	if len(t.all) > len(t.slots)-len(t.slots)/4 {
		t.grow()
	}
	return id
}

func (t *symbolTable) add(s symbol) uint32 {
	t.reserve(1)
	t.all = append(t.all, s)
	return uint32(len(t.all) - 1)
}

// reserve makes room for n more symbols.
func (t *symbolTable) reserve(n int) {
	if len(t.all)+n > cap(t.all) {
		t.all = append(make([]symbol, 0, max(2*len(t.all), len(t.all)+n)), t.all...)
	}
}

func (t *symbolTable) grow() {
	old := t.slots
	t.slots = make([]hashSlot, 4*len(old))
	mask := uint32(len(t.slots) - 1)
	for _, s := range old {
		if s.id != 0 {
			i := s.hash
			for t.slots[i&mask].id != 0 {
				i++
			}
			t.slots[i&mask] = s
		}
	}
}

// BareName returns a symbol's name without the version in "name@version".
func BareName(name string) string {
	bare, _, _ := strings.Cut(name, "@")
	return bare
}
