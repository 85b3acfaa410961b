package memory

import (
	"cmp"
	"errors"
	"fmt"

	"tenon/internal/link"
	"tenon/internal/object"
)

// A Step is a call that an image's entry point makes.
type Step struct {
	Function uint64
	// Args, if there are any, are passed as main's are.
	Args []string
	// HasStatus is set if a result other than 0 ends the steps.
	HasStatus bool
}

// An Image is the whole memory, from its base on.
type Image struct {
	Bytes    []byte
	Segments []link.Segment // by offset in Bytes
	Entry    uint64
	PageSize uint64
}

// Image returns a copy of the memory, with an entry point that takes the steps.
func (t *Target) Image(steps []Step) (Image, error) {
	image := Image{Entry: t.bootSymbol(entrySymbol), PageSize: cmp.Or(t.PageSize, t.Arch.PageSize)}
	tableAt := object.AlignUp(t.regions[len(t.regions)-1].end(), image.PageSize)
	table := t.stepTable(steps, tableAt)
	end := tableAt + uint64(len(table))
	if end < tableAt || !t.Arch.Is64 && end > 1<<32 {
		return Image{}, fmt.Errorf("%d bytes at %#x pass the end of the address space", end-t.Base, t.Base)
	}
	image.Bytes = make([]byte, end-t.Base)
	for _, r := range t.regions {
		used := r.bytes
		if t.RAM == nil { // nothing has run, so the rest is zeros
			used = used[:r.extent.Filled]
		}
		copy(image.Bytes[r.addr-t.Base:], used)
		for _, s := range r.extent.Segments {
			s.Offset += r.addr - t.Base
			image.Segments = append(image.Segments, s)
		}
	}
	copy(image.Bytes[tableAt-t.Base:], table)
	// Writable, as a program's arguments are.
	last := link.Segment{Offset: tableAt - t.Base, Size: end - tableAt, Access: link.Write}
	image.Segments = append(image.Segments, last)
	code := image.Bytes[t.boot.addr-t.Base:]
	err := errors.Join(t.supplyStartCode(code, stepsSymbol, tableAt), t.supplyStartCode(code, hookSymbol, t.hook()))
	return image, err
}

// stepTable returns the calls that the start code makes, followed by their arguments.
func (t *Target) stepTable(steps []Step, base uint64) []byte {
	const wordsPerStep = 4
	table := make([]byte, (len(steps)+1)*wordsPerStep*t.Arch.WordSize())
	for i, s := range steps {
		words := [wordsPerStep]uint64{s.Function}
		if len(s.Args) > 0 {
			words[1], words[2] = uint64(len(s.Args)), base+uint64(len(table))
			table = t.appendArgv(table, base, s.Args)
		}
		if s.HasStatus {
			words[3] = 1
		}
		for j, word := range words {
			t.Arch.PutWord(table[(i*wordsPerStep+j)*t.Arch.WordSize():], word)
		}
	}
	return table
}
