// Package program links objects into a dynamic executable, and has the kernel run that in
// place of this process. The system's loader then sees a program like any other.
package program

import (
	"debug/elf"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/host"
	"tenon/internal/object"
	"tenon/internal/text"
)

// Config is a program.
type Config struct {
	Args []string // the first is its name
	// Entry is called as main is.
	Entry   string
	Roots   []string
	Objects []link.Input
	// Shared are the paths of shared objects, and Libraries are names as for -l.
	Shared, Libraries, LibraryPath []string
	Debugger, Perf                 bool
}

// ErrNotAProgram reports modules that only tenon's own loader can set up here.
var ErrNotAProgram = errors.New("not a program for the system's loader")

// linker makes one executable.
type linker struct {
	Config
	libraries libraries
	plan      *link.Plan
	image     *link.Image
	memory    []byte
	base      uint64
	out       object.DynamicWriter
	extra     extra
	program   uint64 // the address of struct program

	// file is the descriptor of the executable in memory, or 0.
	file       int
	allocating sync.WaitGroup

	imports map[string]*imported
	pinned  []*imported
	tls     link.TLS
	// numbers has the index of each name in the dynamic symbol table, exports apart.
	numbers map[string]uint32
}

// imported is a symbol that a library supplies.
type imported struct {
	definition
	name string // as the objects spell it
}

// Exec returns only if the program could not be started.
func Exec(c Config) error {
	// An executable in memory would be a way round such a policy.
	if host.Dlsym() == 0 || host.MayMakeCode() != nil {
		return ErrNotAProgram
	}
	l := &linker{Config: c, imports: map[string]*imported{}, numbers: map[string]uint32{}}
	defer l.close()
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // the whole heap is about to go
	return object.Guard(func() error {
		for _, phase := range []func() error{l.openLibraries, l.link, l.addSymbols, l.addRelocs, l.addStart} {
			if err := phase(); err != nil {
				return err
			}
		}
		return l.exec()
	})
}

func (l *linker) close() {
	l.libraries.files.Close()
	l.allocating.Wait()
	if l.file != 0 {
		host.CloseFile(l.file)
	}
	host.Unmap(host.AddressOf(l.memory), uint64(len(l.memory)))
}

func (l *linker) openLibraries() error {
	archives, err := l.libraries.open(l.Shared, l.Libraries, l.LibraryPath)
	l.Objects = slices.Concat(l.Objects, archives)
	return err
}

func (l *linker) link() (err error) {
	config := link.Config{
		Arch: host.Arch, PageSize: host.PageSize, Lookup: l.lookup, Pin: l.pin,
		Roots: append(slices.Clone(l.Roots), l.Entry), OnlyRoots: len(l.Roots) > 0, Name: l.Args[0],
	}
	if slices.ContainsFunc(l.Objects, func(in link.Input) bool { return object.IsArchive(in.Data) }) {
		for _, library := range l.libraries.named {
			config.Roots = append(config.Roots, library.shared.Imports()...)
		}
	}
	inputs := []link.Input{native.StartCode("tenon_program_entry")}
	if l.Debugger {
		inputs = append(inputs, native.StartCode("tenon_program_debug"))
	}
	if err := errors.Join(l.createFile(), l.allocate(likelySize(l.Objects))); err != nil {
		return err
	}
	if l.plan, err = link.NewPlan(config, append(inputs, l.Objects...)); err != nil {
		return err
	}
	if l.base, err = chooseBase(l.plan.Extent); err != nil {
		return text.ErrorIn(l.Args[0], "%w", err)
	}
	if l.plan.Filled > uint64(len(l.memory)) {
		if err := l.allocate(l.plan.Filled); err != nil {
			return err
		}
	}
	l.reserveFile(l.plan.Filled)
	l.image, err = l.plan.Apply(l.memory, l.base, l.bindTLS)
	return err
}

// likelySize guesses the size of the image. About half of an object is loaded.
func likelySize(inputs []link.Input) (size uint64) {
	const most = 6 << 20 // since few of an archive's members may be needed
	for _, in := range inputs {
		size += uint64(len(in.Data)) / 2
	}
	return min(size, most)
}

// worthAThread is a size from which the kernel should find pages while the link goes on.
const worthAThread = 512 << 10

// allocate replaces the memory to link into.
func (l *linker) allocate(size uint64) error {
	const hugePage = 2 << 20
	l.allocating.Wait()
	host.Unmap(host.AddressOf(l.memory), uint64(len(l.memory)))
	l.memory = nil
	rounded := object.AlignUp(max(size, 1), hugePage)
	addr, err := host.PlaceAnywhere(rounded, hugePage)
	if err != nil {
		return err
	}
	l.memory = host.Bytes(addr, rounded)
	if size >= worthAThread && size <= 1<<30 { // else most of it may be padding
		host.PreferHugePages(addr, rounded)
		l.allocating.Go(func() { host.Populate(addr, rounded) })
	}
	return nil
}

// chooseBase picks a random address, as the kernel would for a position-independent
// executable. There is room below it for the headers.
func chooseBase(extent link.Extent) (uint64, error) {
	// All are clear of the stack and the libraries, also in AArch64's smallest address space.
	choices := []link.Window{{Low: 1 << 36, High: 1 << 38}, {Low: 1 << 28, High: 1 << 29}}
	if host.Arch.Machine == elf.EM_X86_64 {
		choices[0] = link.Window{Low: 1 << 44, High: 1 << 46}
	}
	if !host.Arch.Is64 {
		choices = choices[1:]
	}
	for _, choice := range choices {
		base := object.AlignUp(choice.Low+rand.Uint64N(choice.High-choice.Low), extent.Align)
		if extent.Window.Holds(base, extent.Size) {
			return base, nil
		}
	}
	return 0, errors.New("there is no address from which the code reaches its data; recompile with -fPIC")
}

func (l *linker) lookup(r link.Request) (link.Import, error) {
	if r.Optional {
		return link.Import{}, nil
	}
	return native.WithHelpers(r, func(r link.Request) (link.Import, error) {
		d, err := l.libraries.find(r.Name, r.Weak)
		if err != nil || d.library == nil {
			return link.Import{}, err
		}
		d.library.used = true
		found := &imported{d, strings.Clone(r.Name)}
		l.imports[found.name] = found
		if d.Type() == elf.STT_TLS {
			return link.Import{Origin: link.Bound, Block: found}, nil
		}
		return link.Import{Origin: link.Late}, nil
	})
}

// pin tells the linker what an import is, whose address the code needs to know already.
func (l *linker) pin(name string) link.Pinned {
	found := l.imports[name]
	l.pinned = append(l.pinned, found)
	if found.isCode() {
		return link.Pinned{IsCode: true}
	}
	// The file does not record a variable's alignment, but its address bounds that.
	const mostAlign = 4096
	align := found.Value | mostAlign
	return link.Pinned{Size: found.Size, Align: align & -align, Original: found.place()}
}

// bindTLS answers what the ABI fixes: the program's block is the one at the thread pointer.
// The system's loader does the rest.
func (l *linker) bindTLS(tls link.TLS) ([][2]uint64, error) {
	l.tls = tls
	start := -object.AlignUp(tls.Size, tls.Align)
	if host.Arch.Machine == elf.EM_AARCH64 {
		const threadHeader = 16
		start = object.AlignUp(threadHeader, tls.Align)
	}
	answers := make([][2]uint64, len(tls.Requests))
	for i, r := range tls.Requests {
		switch {
		case r.Block != nil:
		case r.Kind == link.StaticTLS:
			answers[i][0] = start + r.Offset
		case r.Kind == link.IndexedTLS:
			answers[i][1] = r.Offset
		}
	}
	return answers, nil
}
