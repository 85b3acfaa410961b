package tenon

import (
	"unsafe"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// target is where modules go: this process, or another machine's memory.
type target interface {
	// arch is nil until the first module decides it.
	arch() *arch.Arch
	// config is the target's part of a link.
	config() link.Config
	// reachable says why Go cannot call the target's code or share its variables, or is nil.
	reachable() error
	// reserve finds memory, at a fixed address unless that is 0. File is a descriptor
	// for the extent's FileRanges, or 0.
	reserve(a *arch.Arch, extent link.Extent, at uint64, file int) (region, error)
	// placement says where the parts of a module's memory are.
	placement(m *Module) link.Placement
	// end answers for _end, if the host has none.
	end(m *Module, name string) (link.Import, error)
	// startOf returns the start function of loose objects, or 0.
	startOf(m *Module) uint64
	// start calls a module's start function.
	start(m *Module) (status int32, err error)
	// noteLinked, noteImport and noteSteps are told what an image has to list and to repeat.
	noteLinked(m *Module, plan *link.Plan)
	noteImport(m *Module, name string, d definition)
	noteSteps([]step)
}

// region is a module's memory. native.Region documents the methods.
type region interface {
	Addr() uint64
	Bytes() []byte
	Mapped() bool
	Block() any
	TLSBinder(name string) link.BindTLS
	Commit(name string, image *link.Image) error
	ShowToDebugger(files [][]byte)
	ShowToPerf() error
	ForgetSymbols()
	Patch([]link.Edit) error
	Initialise() error
	Finalise() error
	Held() bool
	NoteFile(path string)
	Release(wipe bool)
}

// process is this process as a target.
type process struct{ loader *Loader }

func newProcess(l *Loader) (target, error) { return process{l}, host.Available() }

func (process) arch() *arch.Arch                         { return host.Arch }
func (process) reachable() error                         { return nil }
func (process) startOf(m *Module) uint64                 { return m.function("_start") }
func (process) noteImport(*Module, string, definition)   {}
func (process) noteSteps([]step)                         {}
func (process) noteLinked(*Module, *link.Plan)           {}
func (process) placement(m *Module) link.Placement       { return link.Placement{Base: m.addr} }
func (process) end(*Module, string) (link.Import, error) { return link.Import{}, nil }

func (p process) config() link.Config {
	return link.Config{Arch: host.Arch, PageSize: host.PageSize, Trap: ccall.Trap, IsCode: p.loader.isCode}
}

func (process) reserve(_ *arch.Arch, extent link.Extent, at uint64, file int) (region, error) {
	return native.Reserve(extent, at, file)
}

func (process) start(m *Module) (int32, error) {
	m.argv = host.CStrings(m.args) // the module may keep them
	return int32(m.gate.Call(uintptr(m.start), []uintptr{uintptr(len(m.args)), uintptr(unsafe.Pointer(m.argv))})), nil
}
