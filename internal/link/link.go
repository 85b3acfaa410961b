// Package link resolves, lays out and relocates. Bytes go in and bytes come out;
// it knows no operating system.
//
// A link has two halves, so that the caller can find memory in between. NewPlan
// resolves symbols (resolve.go, pull.go, imports.go), sorts sections into groups
// (groups.go), finds what the relocations need (scan.go) and gives everything an
// offset (layout.go). Plan.Apply then fills the memory (apply.go).
package link

import (
	"iter"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// Input is a relocatable object or an archive.
type Input struct {
	Name string
	Data []byte
	// Open reads the members of a thin archive. It may be nil.
	Open func(path string) ([]byte, error)
	// Parsed, if set, saves parsing an object again. The link takes it over.
	Parsed *object.File
	// OnDemand marks an archive that is never taken whole, or an object that does not
	// keep the others from that.
	OnDemand bool
	// Neutral marks an object that suits all of its machine's processors and float ABIs.
	Neutral bool
}

// Config is what a link needs to know about its host.
type Config struct {
	// Arch is the machine to link for. Nil takes that of the first object.
	Arch *arch.Arch
	// PageSize separates memory with different rights. Zero takes the machine's.
	PageSize uint64
	// ConstantsWithCode puts constants on the code's pages, which saves setting up their own.
	ConstantsWithCode bool
	// Roots are symbols to pull from archives even if nothing refers to them.
	Roots []string
	// OnlyRoots keeps archives from being taken whole.
	OnlyRoots bool
	// Lookup finds a symbol that the inputs do not define. It may be nil.
	Lookup func(Request) (Import, error)
	// Preempt, if set, may replace an exported definition. It is asked about those of
	// a shared object, and in objects about C++'s variables that exist once per
	// process, or with PreemptAll about every one.
	Preempt    func(Request) Import
	PreemptAll bool
	// IsCode, if set, reports whether an imported address is that of a function,
	// for which a stub can stand in when the function itself is out of reach.
	IsCode func(addr uint64) bool
	// Trap is where a call to a late import leads until it is patched, through a
	// thunk whose slot is followed by the address of the import's name. With zero,
	// late imports get plain stubs.
	Trap func() uint64
	// DirectLateCalls lists each call to a late import among its sites, so that it need
	// not go through its stub once the import is supplied.
	DirectLateCalls bool
	// Movable makes an image that is moved after it is linked. Whatever holds an
	// address is writable and listed in Image.Rebase, and any other absolute
	// reference is an error.
	Movable bool
	// Library goes with Movable and PageSize, for a little-endian shared object.
	// Only what the roots reach is linked. Thread-locals, and any use of a late import, are allowed.
	Library bool
	// Pin is set for a dynamic executable, whose late imports the system's loader
	// supplies. That fills only whole words outside the code, so an import that is reached
	// in another way gets an address in the image. Pin is asked what to put there.
	Pin func(name string) Pinned
	// Name is the module's name in messages. The default is the first input's.
	Name string
}

// Pinned is a function, for which a stub stands in, or a variable to make room for a copy of.
type Pinned struct {
	IsCode      bool
	Size, Align uint64
	// Original is equal for names that share one copy.
	Original any
}

// Request asks the host for a symbol.
type Request struct {
	Name string // valid only during the call
	// Weak is set if every reference may go unresolved.
	Weak bool
	// Hidden is set if the symbol must come from inside the module, that is, by Supply.
	Hidden bool
	// Linked is set if no object can be added any more, so Supply is of no use.
	Linked bool
	// Optional is set if the linker has a meaning of its own for the name, such as _end.
	Optional bool
	// Unique is set for a variable that C++ has once, however many modules define it.
	Unique bool
	TLS    bool
}

// AllLate is a Config.Lookup that leaves every import for later.
func AllLate(Request) (Import, error) { return Import{Origin: Late}, nil }

// Origin is the way in which a host answers a Request.
type Origin uint8

// The origins.
const (
	Missing  Origin = iota
	Bound           // Import.Addr is the symbol's address
	Late            // the address will be known later; see Image.Late
	Supplied        // Import.Supply is an object that defines the symbol
)

// Import is a host's answer.
type Import struct {
	Origin Origin
	Addr   uint64
	Supply *Input
	// Block is set for a thread-local variable. The host gets it back in each
	// TLSRequest, with Addr as the offset.
	Block any
	// Lasting tells the host that a module which uses the symbol can never be freed.
	Lasting bool
	// Used, in an answer to Preempt, is called if the module refers to the symbol.
	Used func()
}

// Access is what a program may do with a segment.
type Access uint8

// The rights. None of them is both writable and executable.
const (
	Execute Access = iota
	Read
	Write
	NoAccess
)

// Segment is a page-aligned part of an image.
type Segment struct {
	Offset, Size uint64
	Access       Access
}

// Extent is the memory that an image needs.
type Extent struct {
	Size, Align uint64
	// Filled is the length of the part that is not just zeros.
	Filled uint64
	// Used is Size without the padding of the last page.
	Used     uint64
	Segments []Segment
	// The variables are from DataOffset to Used. DataAlign is 0 if they cannot be placed apart.
	DataOffset, DataAlign uint64
	// Window is where the whole image has to lie to reach what it refers to.
	Window Window
	// FileRanges may be mapped from the input file instead of being copied.
	FileRanges []FileRange
}

// Placement is where an image's bytes are on the machine.
type Placement struct {
	Base uint64
	// DataAddr, unless it is 0, is where DataSize bytes from DataOffset on are instead.
	DataAddr, DataOffset, DataSize uint64
}

// Offset returns where an address is in the image's bytes.
func (p Placement) Offset(addr uint64) uint64 {
	if addr-p.DataAddr < p.DataSize {
		return addr - p.DataAddr + p.DataOffset
	}
	return addr - p.Base
}

// FileRange is a segment that holds the input's bytes from FileOffset on, unchanged.
type FileRange struct {
	Segment
	FileOffset uint64
}

// Plan is a link that lacks only an address. It points into the inputs' bytes.
type Plan struct {
	Extent
	Arch *arch.Arch

	config  Config
	name    string
	objects []*input
	symbols symbolTable
	groups  []group
	named   map[string]uint32 // groups that take their name from their sections

	archives   []archive
	pulls      pullQueue
	comdats    map[string]struct{}
	duplicates []Duplicate
	onUse      map[uint32]func()
	copies     map[any]uint64 // offsets in bssGroup, by Pinned.Original

	sectionNames map[string]bool // of the first namesSeen objects; see hasSection
	namesSeen    int

	huge      bool     // too large for the image to be sure of reaching itself
	slots     []uint32 // the symbol in each ordinary GOT entry
	stubs     []uint32 // the symbol behind each stub
	tls       tlsPlan
	reaches   []reach
	undefined undefinedSet
	tableSize struct{ entries, names int }

	offsetStubs offsetStubs
	unindexed   []*object.Section // code without an entry in the unwinder's index

	current  relocated
	sections slab[object.Section]
	indexes  slab[uint32]
	inputs   slab[input]
}

// NewPlan resolves and lays out a module. Without any object among the inputs,
// archives are taken whole.
func NewPlan(config Config, inputs []Input) (*Plan, error) {
	p := &Plan{config: config, Arch: config.Arch}
	for _, phase := range []func() error{
		func() error { return p.resolve(inputs) },
		p.bindImports, p.dropUnreached, p.groupSections, p.prepareLibrary, p.scan, p.layOut,
	} {
		if err := phase(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Files yields the objects in the link, archive members included.
func (p *Plan) Files() iter.Seq[*object.File] {
	return func(yield func(*object.File) bool) {
		for _, o := range p.objects {
			if !yield(&o.File) {
				return
			}
		}
	}
}

// DescribedFiles is DebugFiles for only the objects that have debug information.
func (p *Plan) DescribedFiles(base uint64) (files []Input) {
	for _, o := range p.objects {
		if o.Section(".debug_info") != nil {
			files = append(files, Input{Name: strings.Clone(o.Name), Data: o.CopyAt(base)})
		}
	}
	return files
}

// DebugFiles returns a copy of each object, with its sections at the addresses that
// they have in an image at base. A debugger can relocate the rest for itself.
func (p *Plan) DebugFiles(base uint64) [][]byte {
	files := make([][]byte, len(p.objects))
	for i, o := range p.objects {
		files[i] = o.CopyAt(base)
	}
	return files
}
