package flat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"tenon/internal/link"
	"tenon/internal/object"
)

// auditBase has bits set all over, so that any trace of an address shows.
const auditBase = 0x6b5a_4938_2716_f5d0

// audit trusts nothing that the build worked out. It loads the finished bytes as a
// host and the start code would, at an address far from the one they were made for.
// The outcome has to be what a fresh link for that address gives.
func audit(image *Image, reference *linked) error {
	if err := image.checkRanges(); err != nil {
		return err
	}
	want := reference.memory
	for _, late := range reference.Late {
		for _, site := range late.Sites {
			// Any address will do for an import, as long as no other has it.
			if err := site.Patch(reference.plan.Arch, want[site.Addr-reference.base:], uint64(HashOf(late.Name))); err != nil {
				return err
			}
		}
	}
	// Only the last range can be writable, so only that is copied.
	last := image.Ranges[len(image.Ranges)-1].Offset
	data := loadedRange{bytes.Clone(image.Bytes[last:]), last}
	if at, binds := reference.Symbols.Lookup(headerSymbol); binds {
		if err := image.bind(reference.plan.Arch.Format, data, reference.base, at.Addr-reference.base); err != nil {
			return err
		}
		// The header is the one thing that the link leaves blank.
		clear(data.from(at.Addr - reference.base)[:binary.Size(header{})])
	}
	if err := reference.compare(loadedRange{image.Bytes[:last], 0}); err != nil {
		return err
	}
	return reference.compare(data)
}

// loadedRange is a part of an image, in a host's memory.
type loadedRange struct {
	memory []byte
	offset uint64
}

func (r loadedRange) from(offset uint64) []byte { return r.memory[offset-r.offset:] }

// compare reports the first byte of a range that is not the one in the link.
func (reference *linked) compare(got loadedRange) error {
	want := reference.memory[min(got.offset, uint64(len(reference.memory))):]
	if want = want[:min(len(want), len(got.memory))]; bytes.HasPrefix(got.memory, want) {
		return nil
	}
	offset := got.offset
	for got.from(offset)[0] == reference.memory[offset] {
		offset++
	}
	place := fmt.Sprintf("offset %#x", offset)
	if s, ok := reference.Symbols.Covering(reference.base + offset); ok {
		place += fmt.Sprintf(" (%s+%#x)", link.Display(s.Name), reference.base+offset-s.Addr)
	}
	return fmt.Errorf("a relocation is left at %s: it would be wrong once the image moves", place)
}

func (image *Image) checkRanges() error {
	end := uint64(0)
	for i, r := range image.Ranges {
		if r.Access == Writable && i < len(image.Ranges)-1 {
			return fmt.Errorf("the writable range at %#x is not the last", r.Offset)
		}
		if r.Offset < end || (r.Offset|r.Size)%image.PageSize != 0 {
			return fmt.Errorf("the range at %#x does not have pages of its own", r.Offset)
		}
		end = r.Offset + r.Size
	}
	if end != uint64(len(image.Bytes)) || end != image.Size || !image.allows(Executable, 0, 1) {
		return errors.New("the ranges do not cover the image, from its entry to its end")
	}
	return nil
}

func (image *Image) allows(access Access, offset, size uint64) bool {
	for _, r := range image.Ranges {
		if r.Access == access && offset >= r.Offset && offset-r.Offset <= r.Size && size <= r.Size-(offset-r.Offset) {
			return true
		}
	}
	return false
}

// bind does to memory what the start code will, with each import at its own hash.
func (image *Image) bind(format object.Format, data loadedRange, base, headerAt uint64) error {
	headers, err := readRows[header](image, table{uint32(headerAt), 1})
	if err != nil {
		return err
	}
	imports, importsErr := readRows[importRow](image, headers[0].Imports)
	fixups, fixupsErr := readRows[fixup](image, headers[0].Fixups)
	constructors, constructorsErr := readRows[uint32](image, headers[0].Constructors)
	if err := errors.Join(importsErr, fixupsErr, constructorsErr); err != nil {
		return err
	}
	if len(imports) != len(image.Imports) {
		return fmt.Errorf("the image has %d imports, but its description lists %d", len(imports), len(image.Imports))
	}
	for i, listed := range image.Imports {
		if imports[i].Hash != uint64(listed.Hash) || (imports[i].Weak != 0) != listed.Weak {
			return fmt.Errorf("the image does not import %s as its description says", link.Display(listed.Name))
		}
	}
	for _, function := range constructors {
		if !image.allows(Executable, uint64(function), 1) {
			return fmt.Errorf("the constructor at %#x is not in the image's code", function)
		}
	}
	for _, f := range fixups {
		isWritable := image.allows(Writable, uint64(f.Offset), uint64(format.WordSize()))
		if !isWritable || f.Import != none && uint64(f.Import) >= uint64(len(imports)) {
			return fmt.Errorf("the address at %#x cannot be filled in", f.Offset)
		}
		address := base
		if f.Import != none {
			address = imports[f.Import].Hash
		}
		word := data.from(uint64(f.Offset))
		format.PutWord(word, format.Word(word)+address)
	}
	return nil
}

func readRows[Row any](image *Image, t table) ([]Row, error) {
	if !image.allows(Writable, uint64(t.Offset), uint64(t.Count)*uint64(binary.Size(new(Row)))) {
		return nil, fmt.Errorf("the start code's table at %#x is not in the image's data", t.Offset)
	}
	rows := make([]Row, t.Count)
	_, err := binary.Decode(image.Bytes[t.Offset:], le, rows)
	return rows, err
}
