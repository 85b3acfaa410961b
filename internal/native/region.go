package native

import (
	"tenon/internal/link"
	"tenon/internal/object"
)

// One huge page is quicker to get than this many bytes of small ones.
const hugePage, worthHugePage = 2 << 20, 512 << 10

// Region is the memory of one module, with what the process must be told about it.
type Region struct {
	addr   uintptr
	mapped uint64
	extent link.Extent
	image  *link.Image
}

// Reserve maps writable memory for a module.
func Reserve(extent link.Extent) (r *Region, err error) {
	r = &Region{extent: extent, mapped: extent.Size}
	align := extent.Align
	huge := extent.Filled >= worthHugePage && align <= hugePage
	if huge {
		align = hugePage
		r.mapped = max(r.mapped, object.AlignUp(extent.Filled-worthHugePage+1, hugePage))
	}
	if r.addr, err = place(r.mapped, align, extent.Window); err != nil {
		return nil, err
	}
	if huge {
		preferHugePages(r.addr, min(r.mapped, object.AlignUp(extent.Filled, hugePage)))
	}
	if extent.Align <= hugePage { // else most of it may be padding
		populate(r.addr, extent.Filled)
	}
	return r, nil
}

// Addr returns the region's address.
func (r *Region) Addr() uint64 { return uint64(r.addr) }

// Bytes returns the region's memory, which is writable until Commit.
func (r *Region) Bytes() []byte { return bytesAt(r.addr, r.extent.Size) }

// Commit gives the pages their final rights, and makes the module ready to run.
func (r *Region) Commit(image *link.Image) error {
	unmap(r.addr+uintptr(r.extent.Size), r.mapped-r.extent.Size)
	r.mapped, r.image = r.extent.Size, image
	for _, s := range r.extent.Segments {
		if s.Access != link.Write {
			if err := protect(r.addr+uintptr(s.Offset), s.Size, s.Access); err != nil {
				return err
			}
		}
	}
	for _, f := range image.IFuncs {
		*(*uintptr)(Pointer(uintptr(f.Slot))) = resolveIFunc(uintptr(f.Resolver))
	}
	return nil
}

// Initialise runs the module's constructors.
func (r *Region) Initialise() {
	if len(r.image.Init) > 0 {
		argc, argv, envp := processArguments()
		for _, f := range r.image.Init {
			Call(uintptr(f), argc, argv, envp)
		}
	}
}

// Finalise runs the module's exit handlers and then its destructors, as exit would.
func (r *Region) Finalise() {
	r.runExitHandlers()
	for _, f := range r.image.Fini {
		Call(uintptr(f))
	}
	r.runExitHandlers()
}

func (r *Region) runExitHandlers() {
	if r.image.Handle != 0 {
		if finalize := libc("__cxa_finalize"); finalize != 0 {
			Call(finalize, uintptr(r.image.Handle))
		}
	}
}

// Release unmaps the region.
func (r *Region) Release() { unmap(r.addr, r.mapped) }
