package types

import (
	"errors"
	"fmt"
	"slices"

	"tenon/internal/text"
)

// A module's .BTF.base is a distilled base: only the names and sizes of the kernel's types that its
// own BTF refers to. From Linux 6.11 on, the loader finds each of those among the running kernel's.

// ErrName is for a name in the distilled base that is no type's, which has an errno of its own.
var ErrName = errors.New("takes a name from its .BTF.base that no type there has")

// Accept makes the loader's checks of a module's BTF against this table, a kernel's. distilled is
// the module's .BTF.base, or nil.
func (b *Table) Accept(data, distilled []byte) error {
	base := b
	if distilled != nil {
		var err error
		if base, err = Parse(distilled, nil); err == nil {
			err = base.validateDistilled()
		}
		if err != nil {
			return fmt.Errorf("in .BTF.base, %w", err)
		}
	}
	split, err := Parse(data, base)
	if err == nil {
		err = split.Validate()
	}
	if err != nil || distilled == nil {
		return err
	}
	return split.relocate(b)
}

func (t btfType) isComposite() bool { return t.kind == btfStruct || t.kind == btfUnion }

func (b *Table) validateDistilled() error {
	if len(b.strings) == 0 || b.strings[0] != 0 || b.strings[len(b.strings)-1] != 0 {
		return errors.New("the names are damaged")
	}
	for i, start := range b.starts {
		t := b.typeAt(start)
		if t.name == 0 || !b.namesAreValid(t) {
			return fmt.Errorf("type %d has no valid name", i+1)
		}
		if !slices.Contains([]int{btfInt, btfFloat, btfEnum, btfStruct, btfUnion, btfForward}, t.kind) {
			return fmt.Errorf("type %d is of a kind that cannot be distilled", i+1)
		}
	}
	return nil
}

// relocate checks that each type in a split table's distilled base has one counterpart in a kernel.
func (b *Table) relocate(kernel *Table) error {
	embedded, err := b.embedded()
	if err != nil {
		return err
	}
	typeNames := map[uint32]bool{0: true}
	for i, start := range b.base.starts {
		wanted := b.base.typeAt(start)
		name, _ := b.base.name(wanted.name)
		switch count := kernel.countMatches(name, wanted, embedded[uint32(i+1)]); {
		case count == 0:
			return fmt.Errorf("the kernel has no type like its %s, of %d bytes", text.Printable(name), wanted.reference)
		case count > 1:
			return fmt.Errorf("the kernel has %d types like its %s", count, text.Printable(name))
		}
		typeNames[wanted.name] = true
	}
	for i, start := range b.starts {
		for _, offset := range b.nameOffsets(b.typeAt(start)) {
			if int64(offset) < int64(len(b.base.strings)) && !typeNames[offset] {
				return fmt.Errorf("its type %d %w", i+1, ErrName)
			}
		}
	}
	return nil
}

func (b *Table) nameOffsets(t btfType) []uint32 {
	offsets := []uint32{t.name}
	_, size := t.sizes()
	for i := 0; size > 0 && t.kind != btfDataSection && i < t.members; i++ {
		offsets = append(offsets, b.Uint32(t.rest[i*size:]))
	}
	return offsets
}

// embedded returns the numbers of the types that a split table's structs and unions hold by value.
func (b *Table) embedded() (map[uint32]bool, error) {
	numbers := map[uint32]bool{}
	for i, start := range b.starts {
		holder := b.typeAt(start)
		for member := 0; holder.isComposite() && member < holder.members; member++ {
			number := b.Uint32(holder.rest[12*member+4:])
			for steps := 0; ; steps++ {
				t, ok := b.typeOf(number)
				if !ok || steps > 8*maxDepth {
					return nil, fmt.Errorf("its type %d has a member of no type", i+1)
				}
				if t.kind == btfArray {
					number = b.Uint32(t.rest)
				} else if t.isModifier() {
					number = t.reference
				} else {
					break
				}
			}
			numbers[number] = true
		}
	}
	return numbers, nil
}

// indexRelocatable returns the types that a distilled one may stand for, by name.
func (b *Table) indexRelocatable() map[string][]btfType {
	byName := map[string][]btfType{}
	for _, start := range b.starts {
		switch t := b.typeAt(start); t.kind {
		case btfInt, btfFloat, btfEnum, btfEnum64, btfForward, btfStruct, btfUnion:
			if name, _ := b.name(t.name); name != "" {
				byName[name] = append(byName[name], t)
			}
		}
	}
	return byName
}

// countMatches is as lax as the kernel, for which a struct stands for any kind of composite, and
// even for an enum or an int.
func (b *Table) countMatches(name string, wanted btfType, embedded bool) (count int) {
	candidates := b.relocatable()[name]
	for i, t := range candidates {
		isRival := func(other btfType) bool { return other.isComposite() && other.name == t.name }
		ambiguous := slices.ContainsFunc(candidates[:i], isRival) || slices.ContainsFunc(candidates[i+1:], isRival)
		// The loader's first match overwrites its note that the type is embedded.
		sized := t.kind != btfForward && (!t.isComposite() || ambiguous) ||
			wanted.isComposite() && embedded && count == 0
		if (!sized || t.reference == wanted.reference) && b.isOfKind(t, wanted) {
			count++
		}
	}
	return count
}

func (b *Table) isOfKind(t, wanted btfType) bool {
	switch wanted.kind {
	case btfForward:
		return t.kind == btfForward && t.flag == wanted.flag || t.kind == btfStruct && !t.flag ||
			t.kind == btfUnion && t.flag
	case btfInt:
		const encoding = 0x0f000000
		return t.kind == btfInt && b.Uint32(t.rest)&encoding == b.Uint32(wanted.rest)&encoding
	case btfFloat:
		return t.kind == btfFloat
	case btfEnum:
		return t.kind == btfEnum || t.kind == btfEnum64
	}
	return true
}
