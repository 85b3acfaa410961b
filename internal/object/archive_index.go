package object

import "debug/elf"

// IndexLen returns the number of symbols in the archive's index, or 0 if it has
// no usable one.
func (a *Archive) IndexLen() int {
	word := a.indexWord.WordSize()
	if len(a.index) < word {
		return 0
	}
	return int(min(a.indexWord.Word(a.index), uint64(len(a.index)/word-1)))
}

// Definitions calls visit with each global symbol that a member defines and that
// member's offset, in archive order. It reads the index where there is one.
func (a *Archive) Definitions(visit func(name string, member uint64)) error {
	count := a.IndexLen()
	if count == 0 {
		return a.scanDefinitions(visit)
	}
	word := a.indexWord.WordSize()
	names, at := Strings(a.index[(count+1)*word:]), uint32(0)
	for i := range count {
		member := a.indexWord.Word(a.index[(i+1)*word:])
		if member >= uint64(len(a.data)) {
			return a.truncated(member)
		}
		name := names.At(at)
		at += uint32(len(name)) + 1
		visit(name, member)
	}
	return nil
}

func (a *Archive) scanDefinitions(visit func(name string, member uint64)) error {
	var f File
	return a.EachObject(func(m Member) error {
		if err := f.Parse(a.Path(m), m.Data); err != nil {
			return err
		}
		symbols, err := f.Symbols(elf.SHT_SYMTAB)
		for i := symbols.FirstGlobal; i < symbols.Len(); i++ {
			if s := symbols.At(i); s.Section != SectionUndefined {
				visit(symbols.Name(s), m.Offset)
			}
		}
		return err
	})
}
