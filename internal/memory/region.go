package memory

import (
	"bytes"
	"errors"

	"tenon/internal/link"
)

// A Region is the memory of one module.
type Region struct {
	target    *Target
	addr      uint64
	bytes     []byte
	extent    link.Extent
	image     *link.Image
	arguments *Region
}

func (r *Region) end() uint64 { return r.addr + r.extent.Size }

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
	for _, e := range edits {
		if place := r.bytes[e.Addr-r.addr:][:len(e.Old)]; bytes.Equal(place, e.Old) {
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
