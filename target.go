package tenon

import (
	"unsafe"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/native"
)

// target is where modules go: this process, or another machine's memory.
type target interface {
	// machine is nil until the first module decides it.
	machine() *arch.Arch
	pageSize() uint64
	// trap returns where a call to a pending function leads.
	trap() (uint64, error)
	// reserve finds memory, at a fixed address unless that is 0. File is a descriptor
	// for the extent's FileRanges, or 0.
	reserve(machine *arch.Arch, extent link.Extent, at uint64, file int) (region, error)
	// start calls a module's start function.
	start(m *Module) (status int32, err error)
}

// region is a module's memory. native.Region documents the methods.
type region interface {
	Addr() uint64
	Bytes() []byte
	Mapped() bool
	Commit(name string, image *link.Image) error
	Patch([]link.Edit) error
	Initialise() error
	Finalise() error
	Release(wipe bool)
}

// process is this process as a target.
type process struct{}

func (process) machine() *arch.Arch   { return native.Arch }
func (process) pageSize() uint64      { return native.PageSize }
func (process) trap() (uint64, error) { return native.Trap() }

func (process) reserve(_ *arch.Arch, extent link.Extent, at uint64, file int) (region, error) {
	r, err := native.Reserve(extent, at, file)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (process) start(m *Module) (int32, error) {
	m.argv = native.CStrings(m.args) // the module may keep them
	return int32(m.gate.Call(uintptr(m.start), []uintptr{uintptr(len(m.args)), uintptr(unsafe.Pointer(m.argv))})), nil
}

// native returns the module's memory if it is in this process, or else nil.
func (m *Module) native() *native.Region {
	r, _ := m.region.(*native.Region)
	return r
}
