package memory

import (
	"bytes"
	"errors"
	"fmt"

	"tenon/internal/link"
	"tenon/internal/object"
)

// A Region is the memory of one module.
type Region struct {
	target    *Target
	addr      uint64
	bytes     []byte
	extent    link.Extent
	image     *link.Image
	arguments *Region
	data      link.Placement // without its Base

	// Described are the module's objects that have debug information, if that is kept.
	Described []link.Input
}

func (r *Region) end() uint64 { return r.addr + r.extent.Size }

// placeData finds the variables a place of their own. The region keeps only their first values.
func (r *Region) placeData() error {
	e := &r.extent
	r.data = link.Placement{DataOffset: e.DataOffset, DataSize: e.Used - e.DataOffset}
	r.data.DataAddr = object.AlignUp(r.target.nextData(), e.DataAlign) + e.DataOffset%e.DataAlign
	if r.data.DataSize > MaxSize {
		return fmt.Errorf("has %d bytes of variables, and the limit is %d MiB", r.data.DataSize, MaxSize>>20)
	}
	e.Size = r.target.nextPage(max(e.Filled, 1))
	return nil
}

// Placement returns where the module's parts are on the machine.
func (r *Region) Placement() link.Placement {
	p := r.data
	p.Base = r.addr
	return p
}

// Size returns how much memory the region takes from its address on.
func (r *Region) Size() uint64 { return r.extent.Size }

// Addr returns the region's address.
func (r *Region) Addr() uint64 { return r.addr }

// Bytes returns the region's memory.
func (r *Region) Bytes() []byte { return r.bytes }

// Commit takes the linked module.
func (r *Region) Commit(_ string, image *link.Image) error {
	r.image = image
	if len(image.IFuncs) > 0 {
		return errors.New("has indirect functions (IFUNC), which only a running process can resolve")
	}
	return nil
}

// Patch makes the edits whose places the machine has not changed meanwhile.
func (r *Region) Patch(edits []link.Edit) error {
	at := r.Placement()
	for _, e := range edits {
		if place := r.bytes[at.Offset(e.Addr):][:len(e.Old)]; bytes.Equal(place, e.Old) {
			copy(place, e.New)
		}
	}
	return nil
}

// Initialise runs the constructors, if the machine can be called.
func (r *Region) Initialise() error { return r.callEach(r.image.Init) }

// Finalise runs the destructors, if the machine can be called.
func (r *Region) Finalise() error { return r.callEach(r.image.Fini) }

func (r *Region) callEach(functions []uint64) error {
	if r.target.Call == nil {
		return nil
	}
	for _, f := range functions {
		if _, err := r.target.Call(f); err != nil {
			return err
		}
	}
	return nil
}

// Start calls a function as main is called, if the machine can be called. The arguments
// stay for as long as the region does.
func (r *Region) Start(function uint64, args []string) (status int32, err error) {
	t := r.target
	if t.Call == nil {
		return 0, nil
	}
	size := uint64(len(t.appendArgv(nil, 0, args)))
	if r.arguments, err = t.allocate(link.Extent{Size: size, Align: CodeAlign}, 0); err != nil {
		return 0, err
	}
	t.appendArgv(r.arguments.bytes[:0], r.arguments.addr, args)
	result, err := t.Call(function, uint64(len(args)), r.arguments.addr)
	return int32(result), err
}

// Release frees the region. With wipe, it first overwrites it with zeros.
func (r *Region) Release(wipe bool) {
	if wipe {
		clear(r.bytes)
	}
	r.target.free(r.arguments)
	r.target.free(r)
}
