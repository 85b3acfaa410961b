package types

import (
	"errors"
	"fmt"
	"sync"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
)

// Table is BTF as the kernel reads it, for the checks whose errno a verdict needs. A module's is
// split: its type numbers and string offsets go on from where those of the kernel's table end, so it
// suits only one build.
type Table struct {
	object.Format
	base           *Table
	types, strings []byte
	starts         []uint32 // of each type
	relocatable    func() map[string][]btfType
}

// The kinds of type.
const (
	btfInt = iota + 1
	btfPointer
	btfArray
	btfStruct
	btfUnion
	btfEnum
	btfForward
	btfTypedef
	_ // volatile
	_ // const
	btfRestrict
	btfFunc
	btfFuncProto
	btfVar
	btfDataSection
	btfFloat
	btfDeclTag
	btfTypeTag
	btfEnum64
)

// btfType is the head of a type. Its reference is a size for some kinds.
type btfType struct {
	name, reference uint32
	kind, members   int
	flag            bool
	rest            []byte
}

// sizes returns the size of what follows the head: once, and for each member.
func (t btfType) sizes() (fixed, member int) {
	switch t.kind {
	case btfInt, btfVar, btfDeclTag:
		return 4, 0
	case btfArray:
		return 12, 0
	case btfStruct, btfUnion, btfDataSection, btfEnum64:
		return 0, 12
	case btfEnum, btfFuncProto:
		return 0, 8
	}
	return 0, 0
}

func (t btfType) isModifier() bool {
	return t.kind >= btfTypedef && t.kind <= btfRestrict || t.kind == btfTypeTag
}

// Parse reads a table, which is split if it has a base.
func Parse(data []byte, base *Table) (*Table, error) {
	if len(data) < 24 {
		return nil, errors.New("its header is cut short")
	}
	b := &Table{Format: object.Format{BigEndian: data[0] == 0xeb}, base: base}
	b.relocatable = sync.OnceValue(b.indexRelocatable)
	if b.Uint16(data) != 0xeb9f {
		return nil, errors.New("it does not start like BTF")
	}
	part := func(field int) ([]byte, bool) {
		start := uint64(b.Uint32(data[4:])) + uint64(b.Uint32(data[field:]))
		end := start + uint64(b.Uint32(data[field+4:]))
		return data[min(start, uint64(len(data))):min(end, uint64(len(data)))], end <= uint64(len(data))
	}
	var typesFit, stringsFit bool
	b.types, typesFit = part(8)
	b.strings, stringsFit = part(16)
	if !typesFit || !stringsFit {
		return nil, errors.New("it is cut short")
	}
	for at := 0; at < len(b.types); {
		if len(b.types)-at < 12 {
			return nil, errors.New("its last type is cut short")
		}
		t := b.typeAt(uint32(at))
		fixed, member := t.sizes()
		if t.kind == 0 || t.kind > btfEnum64 || fixed+member*t.members > len(t.rest) {
			return nil, fmt.Errorf("its type %d is damaged", len(b.starts)+1)
		}
		b.starts = append(b.starts, uint32(at))
		at += 12 + fixed + member*t.members
	}
	return b, nil
}

func (b *Table) typeAt(start uint32) btfType {
	head := b.types[start:]
	info := b.Uint32(head[4:])
	return btfType{b.Uint32(head), b.Uint32(head[8:]), int(info >> 24 & 0x1f), int(info & 0xffff),
		info>>31 != 0, head[12:]}
}

// typeOf returns a type by its number. Number 0 is void.
func (b *Table) typeOf(number uint32) (btfType, bool) {
	if b.base != nil {
		if int64(number) <= int64(len(b.base.starts)) {
			return b.base.typeOf(number)
		}
		number -= uint32(len(b.base.starts))
	}
	if number == 0 || int64(number) > int64(len(b.starts)) {
		return btfType{}, number == 0
	}
	return b.typeAt(b.starts[number-1]), true
}

func (b *Table) name(offset uint32) (string, bool) {
	if b.base != nil {
		if int64(offset) < int64(len(b.base.strings)) {
			return b.base.name(offset)
		}
		offset -= uint32(len(b.base.strings))
	}
	return ko.BoundedName(b.strings, uint64(offset)), int64(offset) < int64(len(b.strings))
}

// ErrLoop is a fault that the kernel has an errno of its own for.
var ErrLoop = errors.New("refers to itself")

// ErrTagOrder is, like ErrLoop, a fault that older kernels do not look for.
var ErrTagOrder = errors.New("has a tag after a modifier")

// Validate makes those of the kernel's checks whose outcome depends on the base:
// names must be names, and chains of modifiers must end.
func (b *Table) Validate() error {
	for i, start := range b.starts {
		if !b.namesAreValid(b.typeAt(start)) {
			return fmt.Errorf("its type %d has no valid name", i+1)
		}
	}
	checked := uint32(len(b.base.starts))
	for i, start := range b.starts {
		number := uint32(len(b.base.starts) + i + 1)
		t, at := b.typeAt(start), number
		if !t.isModifier() {
			continue
		}
		inTags := true
		for steps := 0; t.isModifier(); steps++ {
			if steps == 32 {
				return fmt.Errorf("its type %d %w", i+1, ErrLoop)
			}
			if t.kind == btfTypeTag && !inTags {
				return fmt.Errorf("its type %d %w", i+1, ErrTagOrder)
			}
			inTags = t.kind == btfTypeTag
			if at <= checked {
				break
			}
			var ok bool
			at = t.reference
			t, ok = b.typeOf(at)
			if !ok {
				return fmt.Errorf("its type %d refers to one that is not there", i+1)
			}
		}
		checked = number
	}
	return nil
}

func (b *Table) namesAreValid(t btfType) bool {
	identifier := func(offset uint32) bool {
		name, _ := b.name(offset)
		return isBTFIdentifier(name)
	}
	name, inside := b.name(t.name)
	switch t.kind {
	case btfTypedef, btfForward, btfFunc, btfVar:
		return identifier(t.name)
	case btfDataSection, btfDeclTag, btfTypeTag:
		return name != ""
	case btfStruct, btfUnion, btfEnum, btfEnum64:
		_, size := t.sizes()
		for i := range t.members {
			if member := b.Uint32(t.rest[i*size:]); member != 0 && !identifier(member) {
				return false
			}
		}
		return t.name == 0 || identifier(t.name)
	}
	return inside
}

func isBTFIdentifier(name string) bool { return len(name) <= 512 && text.IsIdentifier(name, ".") }
