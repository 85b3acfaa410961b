package native

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// One huge page is quicker to get than this many bytes of small ones.
const hugePage, worthHugePage = 2 << 20, 512 << 10

// Region is the memory of one module, with what the process must be told about it.
type Region struct {
	addr     uintptr
	reserved uint64
	extent   link.Extent
	mapped   bool // the extent's FileRanges come from the file
	image    *link.Image
	path     string // see NoteFile

	tls    *Block
	frames uintptr // as registered with the unwinder
	crash  crashRecord
	debug  []*jitEntry
}

// Reserve maps writable memory for a module, at a fixed address unless that is 0.
// With the descriptor of its file, it maps the extent's FileRanges from there.
func Reserve(extent link.Extent, at uint64, file int) (*Region, error) {
	r := &Region{extent: extent, reserved: extent.Size, mapped: file != 0 && len(extent.FileRanges) > 0}
	align := extent.Align
	huge := extent.Filled >= worthHugePage && align <= hugePage && !r.mapped && at == 0
	if huge {
		align = hugePage
		r.reserved = max(r.reserved, object.AlignUp(extent.Filled-worthHugePage+1, hugePage))
	}
	var err error
	if at != 0 {
		if r.addr, err = host.Map(uintptr(at), r.reserved, link.Write); err != nil {
			err = fmt.Errorf("cannot have %d bytes at %#x: %w", r.reserved, at, err)
		}
	} else {
		r.addr, err = host.Place(r.reserved, align, extent.Window)
	}
	if err != nil {
		return nil, err
	}
	if r.mapped {
		return r.mapFrom(file, at)
	}
	if huge {
		host.PreferHugePages(r.addr, min(r.reserved, object.AlignUp(extent.Filled, hugePage)))
	}
	if extent.Align <= hugePage && extent.Filled <= 1<<30 { // else most of it may be padding
		host.Populate(r.addr, extent.Filled)
	}
	return r, nil
}

func (r *Region) mapFrom(file int, at uint64) (*Region, error) {
	if r.mapRanges(file) != nil { // as on a noexec mount
		r.Release(false)
		return Reserve(r.extent, at, 0)
	}
	last := r.extent.FileRanges[len(r.extent.FileRanges)-1]
	if data := last.Offset + last.Size; r.extent.Filled > data && r.extent.Filled-data <= 1<<30 {
		host.Populate(r.addr+uintptr(data), r.extent.Filled-data)
	}
	return r, nil
}

func (r *Region) mapRanges(file int) error {
	for _, part := range r.extent.FileRanges {
		if err := host.MapFile(r.addr, part, file); err != nil {
			return err
		}
	}
	return nil
}

// Addr returns the region's address.
func (r *Region) Addr() uint64 { return uint64(r.addr) }

// Bytes returns the region's memory, which is writable until Commit.
func (r *Region) Bytes() []byte { return host.Bytes(r.addr, r.extent.Size) }

// Mapped reports whether the extent's FileRanges are in place, and not writable.
func (r *Region) Mapped() bool { return r.mapped }

// Commit gives the pages their final rights, and makes the module ready to run.
func (r *Region) Commit(name string, image *link.Image) error {
	r.image = image
	if err := r.watchCrashes(name); err != nil {
		return err
	}
	return r.seal(image)
}

func (r *Region) seal(image *link.Image) error {
	host.Unmap(r.addr+uintptr(r.extent.Size), r.reserved-r.extent.Size)
	r.reserved, r.image = r.extent.Size, image
	if err := r.protectAll(link.Execute); err != nil {
		return err
	}
	// A shared object has slots for these among its constants.
	for _, f := range image.IFuncs {
		*(*uintptr)(host.Pointer(uintptr(f.Slot))) = resolveIFunc(uintptr(f.Resolver))
	}
	if err := r.protectAll(link.Read); err != nil {
		return err
	}
	r.addFrames()
	return r.protectAll(link.NoAccess)
}

// capabilities is glibc's __ifunc_arg_t: its size, AT_HWCAP and AT_HWCAP2.
var capabilities = sync.OnceValue(func() *[3]uintptr {
	const atHWCap, atHWCap2 = 16, 26
	return &[3]uintptr{3 * host.WordSize, host.Auxiliary(atHWCap), host.Auxiliary(atHWCap2)}
})

// resolveIFunc returns the function that a resolver chooses. Only arm64's read the arguments.
func resolveIFunc(resolver uintptr) uintptr {
	const hasSecondArgument = 1 << (8*host.WordSize - 2)
	return ccall.Call(resolver, capabilities()[1]|hasSecondArgument, uintptr(unsafe.Pointer(capabilities())))
}

func (r *Region) protectAll(access link.Access) error {
	for _, s := range r.extent.Segments {
		isMapped := r.mapped && slices.ContainsFunc(r.extent.FileRanges, func(f link.FileRange) bool { return f.Segment == s })
		if s.Access == access && !isMapped {
			if err := host.Protect(r.addr+uintptr(s.Offset), s.Size, access); err != nil {
				return err
			}
		}
	}
	return nil
}

// Initialise runs the module's constructors.
func (r *Region) Initialise() error {
	unbufferOutput()
	if err := r.scheduleDestructors(); err != nil {
		return err
	}
	if len(r.image.Init) > 0 {
		argc, argv, envp := processArguments()
		for _, f := range r.image.Init {
			ccall.Call(uintptr(f), argc, argv, envp)
		}
	}
	return nil
}

// Release unmaps the region. With wipe, it first overwrites it with zeros.
func (r *Region) Release(wipe bool) {
	r.callIfLoaded(threadExitsFile)
	r.forgetFile()
	r.removeFrames()
	r.unwatchCrashes()
	r.hideFromDebugger()
	r.tls.release()
	for _, s := range r.extent.Segments {
		if wipe && host.Protect(r.addr+uintptr(s.Offset), s.Size, link.Write) == nil {
			clear(r.Bytes()[s.Offset:][:s.Size])
		}
	}
	host.Unmap(r.addr, r.reserved)
}
