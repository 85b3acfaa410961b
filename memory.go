package tenon

import (
	"cmp"
	"errors"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/hostfile"
	"tenon/internal/link"
	"tenon/internal/memory"
	"tenon/internal/text"
)

// Memory is another machine's memory, for [WithMemory]. A host, or else the first file that
// is loaded, decides which machine that is.
type Memory struct {
	// Base is the address of the first byte that modules may use. A few instructions
	// of start code go there, unless the first module asks for that address itself.
	Base uint64
	// Data, unless it is 0, is where the modules' variables go, as in the RAM of a machine
	// whose code is in flash. The image's entry point copies their first values there.
	Data uint64
	// Hosts are on the machine already. Modules bind to their symbols, must be built for
	// their machine and ABI, and are not put where they are. Of two definitions the later
	// wins, but an image's loses to any other, as it did when it was linked.
	Hosts []*Host
	// DebugInfo keeps that of objects and ERL modules, for [Image.ELF].
	DebugInfo bool
	// RAM, if set, is the memory from Base on. Modules are then linked in place, as an
	// emulator wants. Otherwise [Loader.Image] is the only way to get their bytes.
	RAM []byte
	// PageSize is the alignment of each module's code, constants and variables. The
	// default is the machine's page size, or with Data 16, which saves the most room.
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
	loader    *Loader
	hosts     []*Host
	debugInfo bool
}

func (m Memory) newTarget(l *Loader) (target, error) {
	t := machine{loader: l, hosts: m.Hosts, debugInfo: m.DebugInfo}
	host, err := t.addHosts()
	if err != nil {
		return nil, err
	}
	t.Target, err = memory.New(memory.Config{
		Base: m.Base, Data: m.Data, RAM: m.RAM, PageSize: m.PageSize, Call: m.Call,
		Host: host, CheckFree: t.checkFree,
		Defined: func(name string) (uint64, bool) {
			d, ok := l.scope.defined[name]
			return d.addr, ok
		},
	})
	return t, err
}

// addHosts defines the hosts' symbols, and returns their machine if they have one.
func (t machine) addHosts() (common *arch.Arch, err error) {
	l := t.loader
	for _, h := range t.hosts {
		isImage := h.file != nil && h.file.IsImage
		for name, addr := range h.Symbols {
			if _, taken := l.scope.defined[name]; !taken || !isImage {
				l.scope.define(name, definition{addr: addr})
			}
		}
		l.resident = append(l.resident, h.Resident...)
		if h.file == nil || h.file.Arch == nil {
			continue
		}
		own := *h.file.Arch
		if common == nil {
			own.Host, common = h.file.Name, &own
		} else if own.Name != common.Name {
			return nil, text.ErrorIn(h.file.Name, "built for %s, expected %s", own.Name, common.Expected())
		} else if common, err = common.With(own.Traits, h.file.Name); err != nil {
			return nil, text.ErrorIn(h.file.Name, "%w", err)
		}
	}
	return common, nil
}

// checkHosts returns the first objection that one of the hosts' files has.
func (t machine) checkHosts(check func(*hostfile.Host) error) error {
	for _, h := range t.hosts {
		if h.file == nil {
			continue
		}
		if err := check(h.file); err != nil {
			return err
		}
	}
	return nil
}

func (t machine) checkFree(addr, size uint64) error {
	return t.checkHosts(func(h *hostfile.Host) error { return h.CheckFree(addr, size) })
}

var errOtherMachine = errors.New("this loader links for another machine's memory, which has only addresses")

func (t machine) config() link.Config {
	return link.Config{Arch: t.Arch, PageSize: t.PageSize, Trap: t.Trap, DirectLateCalls: true}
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
	if err := t.checkHosts(func(h *hostfile.Host) error { return h.CheckThumb(a) }); err != nil {
		return nil, err
	}
	r, err := t.Reserve(a, extent, at)
	return machineRegion{r}, err
}

func (machine) placement(m *Module) link.Placement { return m.region.(machineRegion).Placement() }

func (t machine) noteLinked(m *Module, plan *link.Plan) {
	r := m.region.(machineRegion)
	m.size = r.Size()
	if t.debugInfo {
		r.Described = plan.DescribedFiles(m.addr)
	}
}

// end leaves the name for Image to supply. In RAM, modules run before there is an image.
func (t machine) end(m *Module, name string) (link.Import, error) {
	if t.RAM != nil {
		const why = "more modules may follow, so the host has to define it"
		return link.Import{}, m.errorf("%w %s: %s", ErrUndefined, name, why)
	}
	return link.Import{Origin: link.Late}, nil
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
