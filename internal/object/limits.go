package object

// A file can make many entries share one long name, or many sections share the same
// bytes, and so ask for work and memory far beyond its size. Real files share only
// the endings of names.
const (
	maxNameReuse    = 16
	maxSectionReuse = 2
)

const maxNeeded, maxPath = 4096, 4096

// checkNames refuses count names that add up to much more than the file.
func (f *File) checkNames(names Strings, count int, offsetOf func(int) uint32) error {
	size := uint64(len(f.Data))
	if uint64(count)*uint64(len(names)) <= 1024*size {
		return nil // even the worst case is harmless
	}
	total := uint64(0)
	for i := range count {
		total += uint64(len(names.At(offsetOf(i))))
		if total > maxNameReuse*size {
			return f.Errorf("damaged: its names add up to more than %d times the size of the file", maxNameReuse)
		}
	}
	return nil
}

func (f *File) checkSymbolNames(t *Symbols) error {
	data, size := t.data, f.SymbolSize()
	return f.checkNames(t.Names, t.count, func(i int) uint32 { return f.Uint32(data[i*size:]) })
}
