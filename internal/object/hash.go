package object

import (
	"debug/elf"
	"iter"
)

// Named yields the index of each dynamic symbol of that name, one for each version,
// that the object's hash table lists.
func (d *Dynamic) Named(name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		visit := func(i uint64) bool {
			return i < uint64(d.Symbols.Len()) && (d.Symbols.Name(d.Symbols.At(int(i))) != name || yield(int(i)))
		}
		if table := d.from(elf.DT_GNU_HASH); len(table) >= 16 {
			d.walkGNUHash(table, name, visit)
		} else if table := d.from(elf.DT_HASH); len(table) >= 8 {
			d.walkHash(table, name, visit)
		}
	}
}

// word returns element i of an array of 32-bit words, or 0 past its end.
func (d *Dynamic) word(array []byte, i uint64) uint64 {
	if b, ok := span(array, 4*i, 4); ok {
		return uint64(d.file.Uint32(b))
	}
	return 0
}

func gnuHash(name string) uint32 {
	hash := uint32(5381)
	for i := range len(name) {
		hash = hash*33 + uint32(name[i])
	}
	return hash
}

func (d *Dynamic) walkGNUHash(table []byte, name string, visit func(uint64) bool) {
	hash := gnuHash(name)
	count, first := max(d.word(table, 0), 1), d.word(table, 1)
	buckets := 4 + d.word(table, 2)*uint64(d.file.WordSize()/4)
	for i := d.word(table, buckets+uint64(hash)%count); i >= max(first, 1) && visit(i); i++ {
		if d.word(table, buckets+count+i-first)&1 != 0 {
			return
		}
	}
}

func elfHash(name string) (hash uint32) {
	for i := range len(name) {
		hash = hash<<4 + uint32(name[i])
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	return hash
}

func (d *Dynamic) walkHash(table []byte, name string, visit func(uint64) bool) {
	hash, count := elfHash(name), max(d.word(table, 0), 1)
	i := d.word(table, 2+uint64(hash)%count)
	for steps := d.Symbols.Len(); steps > 0 && i != 0 && visit(i); steps-- { // a damaged chain may loop
		i = d.word(table, 2+count+i)
	}
}
