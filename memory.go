package tenon

import (
	"cmp"
	"errors"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/memory"
)

// Memory is another machine's memory, for [WithMemory]. The first file that is loaded
// decides which machine that is.
type Memory struct {
	// Base is the address of the first byte that modules may use. A few instructions
	// of start code go there, unless the first module asks for that address itself.
	Base uint64
	// RAM, if set, is the memory from Base on. Modules are then linked in place, as an
	// emulator wants. Otherwise [Loader.Image] is the only way to get their bytes.
	RAM []byte
	// PageSize is the alignment of each module's code, constants and variables. The
	// default is the machine's page size. Without memory protection, 16 saves room.
	PageSize uint64
	// Call, if set, runs a function on the machine. The loader then calls constructors,
	// start functions and destructors as it would in this process. It needs RAM.
	Call func(addr uint64, args ...uint64) (result uint64, err error)
}

// MaxMemorySize is the most that the modules in a [Memory] may span.
const MaxMemorySize = memory.MaxSize

// machine is another machine's memory as a target.
type machine struct {
	*memory.Target
	loader *Loader
}

func (m Memory) newTarget(l *Loader) (target, error) {
	t, err := memory.New(memory.Config(m), func(name string) (uint64, bool) {
		d, ok := l.scope.defined[name]
		return d.addr, ok
	})
	return machine{t, l}, err
}

var errOtherMachine = errors.New("this loader links for another machine's memory, which has only addresses")

func (t machine) config() link.Config {
	return link.Config{Arch: t.Arch, PageSize: t.PageSize, Trap: t.Trap}
}

func (t machine) arch() *arch.Arch       { return t.Arch }
func (machine) reachable() error         { return errOtherMachine }
func (machine) startOf(m *Module) uint64 { return cmp.Or(m.function("_start"), m.function("main")) }
func (t machine) noteSteps(steps []step) { t.loader.history = append(t.loader.history, steps...) }

func (machine) noteImport(m *Module, name string, d definition) {
	if m.imports == nil {
		m.imports = map[string]definition{}
	}
	m.imports[strings.Clone(name)] = d
}

func (t machine) reserve(a *arch.Arch, extent link.Extent, at uint64, _ int) (region, error) {
	r, err := t.Reserve(a, extent, at)
	return machineRegion{r}, err
}

func (machine) start(m *Module) (int32, error) {
	return m.region.(machineRegion).Start(m.start, m.args)
}

// machineRegion has no mapped files, no threads, and no tools to tell.
type machineRegion struct{ *memory.Region }

func (machineRegion) Mapped() bool                  { return false }
func (machineRegion) Block() any                    { return nil }
func (machineRegion) TLSBinder(string) link.BindTLS { return nil }
func (machineRegion) ShowToDebugger([][]byte)       {}
func (machineRegion) ShowToPerf() error             { return nil }
func (machineRegion) ForgetSymbols()                {}
func (machineRegion) Held() bool                    { return false }
func (machineRegion) NoteFile(string)               {}
