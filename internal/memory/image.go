package memory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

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
	Bytes         []byte
	Segments      []link.Segment // by offset in Bytes
	Entry, Finish uint64
	PageSize      uint64
	// DataSize is how much of the memory at Config.Data it takes.
	DataSize uint64
	// End is the first free address past its variables.
	End uint64
}

func (t *Target) pageSize() uint64            { return cmp.Or(t.PageSize, t.Arch.PageSize) }
func (t *Target) nextPage(addr uint64) uint64 { return object.AlignUp(addr, t.pageSize()) }

// Image returns a copy of the memory, with an entry point that takes the steps and another
// that calls the finalisers.
func (t *Target) Image(steps []Step, finalisers []uint64) (Image, error) {
	if t.bootID != t.Arch.ID && t.Arch.CodeBit != 0 {
		return Image{}, errors.New("the first module does not say that it is for a Cortex-M; name one with code first")
	}
	finish, err := t.finishCode()
	if err != nil {
		return Image{}, err
	}
	regions := append(slices.Clone(t.regions), finish)
	slices.SortFunc(regions, func(a, b *Region) int { return cmp.Compare(a.addr, b.addr) })
	table := tables{Target: t, base: t.nextPage(regions[len(regions)-1].end())}
	table.addSteps(steps, finish.symbol(copySymbol))
	finalisersAt := table.add(append(finalisers, 0)...)

	end := table.base + uint64(len(table.bytes))
	image := Image{Entry: t.boot.symbol(entrySymbol), Finish: finish.symbol(finishSymbol), PageSize: t.pageSize()}
	image.End = object.AlignUp(cmp.Or(table.dataEnd, end), CodeAlign)
	if t.Data != 0 {
		image.DataSize = table.dataEnd - t.Data
	}
	if err := t.checkPlaces(end-t.Base, image.DataSize); err != nil {
		return Image{}, err
	}
	image.Bytes = make([]byte, end-t.Base)
	for _, r := range regions {
		image.add(r)
	}
	copy(image.Bytes[table.base-t.Base:], table.bytes)
	last := link.Segment{Offset: table.base - t.Base, Size: end - table.base, Access: link.Write} // as argv is
	if t.Data != 0 {
		last.Access = link.Read
	}
	image.Segments = append(image.Segments, last)
	code := image.Bytes[t.boot.addr-t.Base:]
	return image, errors.Join(t.boot.supply(code, stepsSymbol, table.base), t.boot.supply(code, hookSymbol, t.hook()),
		finish.supply(image.Bytes[finish.addr-t.Base:], finalisersSymbol, finalisersAt))
}

func (t *Target) checkPlaces(size, dataSize uint64) error {
	for _, part := range [][2]uint64{{t.Base, size}, {t.Data, dataSize}} {
		addr, end := part[0], part[0]+part[1]
		if end < addr || !t.Arch.Is64 && end > 1<<32 {
			return fmt.Errorf("%d bytes at %#x pass the end of the address space", end-addr, addr)
		}
		if err := t.CheckFree(addr, end-addr); err != nil {
			return err
		}
	}
	if dataSize > 0 && (t.Data-t.Base < size || t.Base-t.Data < dataSize) {
		return fmt.Errorf("%d bytes of data at %#x would overlap the image's %d at %#x", dataSize, t.Data, size, t.Base)
	}
	return nil
}

func (i *Image) add(r *Region) {
	t, used := r.target, r.bytes
	if t.RAM == nil { // nothing has run, so the rest is zeros
		used = used[:r.extent.Filled]
	}
	copy(i.Bytes[r.addr-t.Base:], used)
	for _, s := range r.extent.Segments {
		if r.data.DataAddr != 0 && s.Access >= link.Write {
			s.Access, s.Size = link.Read, max(r.extent.Size, s.Offset)-s.Offset // the values to copy
		}
		if s.Size > 0 {
			s.Offset += r.addr - t.Base
			i.Segments = append(i.Segments, s)
		}
	}
}

// tables is what the start code reads, at the end of the image.
type tables struct {
	*Target
	base  uint64
	bytes []byte
	// dataEnd is past all that is at Config.Data, or 0 if that is not set.
	dataEnd uint64
}

func (t *tables) next() uint64 { return t.base + uint64(len(t.bytes)) }

// add appends words, and returns their address.
func (t *tables) add(words ...uint64) uint64 {
	addr := t.next()
	for _, word := range words {
		t.bytes = t.Arch.AppendWord(t.bytes, word)
	}
	return addr
}

// addSteps adds the calls that the start code makes, followed by their arguments. Where the
// variables are apart, the first call puts them and the arguments in place.
func (t *tables) addSteps(steps []Step, copyFunction uint64) {
	const wordsPerStep = 4
	var calls []uint64
	if t.Data != 0 {
		calls = []uint64{copyFunction, 0, 0, 0}
	}
	t.add(make([]uint64, len(calls)+(len(steps)+1)*wordsPerStep)...)
	argumentsAt := t.next()
	if t.Data != 0 {
		argumentsAt = object.AlignUp(t.nextData(), uint64(t.Arch.WordSize()))
	}
	var arguments []byte
	for _, s := range steps {
		words := [wordsPerStep]uint64{s.Function}
		if len(s.Args) > 0 {
			words[1], words[2] = uint64(len(s.Args)), argumentsAt+uint64(len(arguments))
			arguments = t.appendArgv(arguments, argumentsAt, s.Args)
		}
		if s.HasStatus {
			words[3] = 1
		}
		calls = append(calls, words[:]...)
	}
	stored, size := t.next(), uint64(len(arguments))
	t.bytes = append(t.bytes, arguments...)
	if t.Data != 0 {
		t.dataEnd = argumentsAt + size
		calls[1], calls[2] = 1, t.add(argumentsAt, stored, size, size)
		for _, r := range t.regions {
			if d := r.data; d.DataSize > 0 {
				t.add(d.DataAddr, r.addr+d.DataOffset, max(r.extent.Filled, d.DataOffset)-d.DataOffset, d.DataSize)
				calls[1]++
			}
		}
	}
	for i, word := range calls {
		t.Arch.PutWord(t.bytes[i*t.Arch.WordSize():], word)
	}
}
