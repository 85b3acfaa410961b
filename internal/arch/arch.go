// Package arch describes machines: each file is one machine's table of
// relocations, plus the few instructions of its jump stubs.
//
// Comments use the psABIs' letters: S is the symbol's address, A the addend, P
// the place being patched, and GOT the address of the global offset table.
package arch

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/cabi"
	"tenon/internal/object"
	"tenon/internal/text"
)

// Arch is a machine.
type Arch struct {
	object.Format
	Name    string
	Machine elf.Machine
	// ID names the files that tenon embeds for the machine.
	ID string
	Port
	// Flags is e_flags for a file that is written for the machine.
	Flags uint32
	// abi, if set, picks from e_flags what all the files of a link must agree on.
	abi func(flags uint32) uint32
	// Host is the file that decided on the machine, if that is not a module.
	Host string
	// Traits are those of the files so far, and sources has the first file with each.
	Traits  Traits
	sources [traitCount]string
	// readTraits is nil where there are none. Adapt, if set, fits the other fields to them.
	readTraits func(*object.File) (Traits, error)
	adapt      func(*Arch)
	abiFlags   string // the compiler's flags that decide them
	// PageSize is the largest page that the machine's systems commonly use.
	PageSize uint64

	// Relocs is indexed by relocation type. Look types up with Reloc.
	Relocs []Reloc
	// RelocName names a relocation type, known or not.
	RelocName func(kind uint32) string
	// Hint, if set, says what to do about types that are left out of Relocs on purpose.
	Hint func(kind uint32) string
	// Word is the type that stores a whole address.
	Word uint32
	// Dynamic lists the types that only shared objects carry.
	Dynamic DynamicRelocs
	// SlotHoldsAddend is set where A is added to what a GOT entry holds, rather
	// than to the entry's address.
	SlotHoldsAddend bool
	// CommonSection is a further, machine-specific SHN_COMMON, or 0.
	CommonSection uint32
	// Notes are types of section that are marked as loaded, but only describe their file.
	Notes [2]elf.SectionType
	// UnwindIndex is the type of section that lists functions for the unwinder, or 0.
	UnwindIndex elf.SectionType
	// Tighten, if set, edits an object before it is linked.
	Tighten func(*object.File) error

	// StubSize is the room that Stub and Thunk need.
	StubSize uint64
	// Stub writes code, to run at address at, that jumps to the address stored in slot.
	Stub func(code []byte, at, slot uint64)
	// Thunk is Stub, but also leaves the slot's address in a scratch register.
	Thunk func(code []byte, at, slot uint64)
	// Detour is set where any scratch register may hold an argument. It writes a Stub,
	// and returns a first value for its slot that leads to trap as a Thunk would.
	Detour func(code []byte, at, slot, trap uint64) uint64
	// Prologue and Epilogue make a function of a fragment of .init or .fini.
	Prologue, Epilogue []byte
	// CodeBit is added to the address of such a function.
	CodeBit uint64
	// Nop fills the room between fragments, where zeros would not do.
	Nop []byte

	// Relax may replace a reference through the GOT, in the instruction whose
	// field is at code[offset:], with a direct one. It returns the type that the
	// field then has, and changes the instruction only if rewrite is set.
	Relax func(code []byte, offset uint64, r object.Reloc, rewrite bool) (kind uint32, ok bool)
	// IsBranch reports whether the PC-relative field at code[offset:] is that of
	// a call or jump, on machines whose relocation types do not always tell.
	IsBranch func(code []byte, offset uint64) bool
	// DistanceAfter says what the field after some bytes is, if they end an instruction's opcode.
	DistanceAfter func(code []byte) Distance
	// TestsAddress reports whether code loads a relocation's address to compare it with zero.
	TestsAddress func(code []byte, r object.Reloc) bool
	// Refine returns the row for a field whose meaning depends on its instruction.
	Refine func(code []byte, offset uint64, how *Reloc) *Reloc
}

// Port is what it takes to run a machine's code in this process. It is zero if tenon cannot.
type Port struct {
	GOARCH     string
	Triplet    string // in the paths of system libraries
	Convention *cabi.Convention
	// JumpRegion, unless it is 0, is a size whose multiples a jump cannot cross.
	JumpRegion uint64
	// UsesREL is set where the C library takes only relocations without addends.
	UsesREL bool
}

// DynamicRelocs are a machine's dynamic relocation types; 0 where it has none.
type DynamicRelocs struct {
	Relative, IRelative, GlobalData, JumpSlot, Copy uint32
	TLSModule, TLSOffset, TLSStatic, TLSDescriptor  uint32
}

// The tables of the computed machines take time to make, which no other link should spend.
var (
	constant = []*Arch{X86_64, AArch64, I386, MIPSO32, MIPSN32, MIPSEABI64}
	computed = []func() *Arch{ARM, RISCV32, RISCV64}
)

func find(matches func(*Arch) bool) *Arch {
	if i := slices.IndexFunc(constant, matches); i >= 0 {
		return constant[i]
	}
	for _, machine := range computed {
		if matches(machine()) {
			return machine()
		}
	}
	return nil
}

// Named returns the machine of a name, or nil.
func Named(name string) *Arch { return find(func(a *Arch) bool { return a.Name == name }) }

// For returns the machine that an ELF file was built for.
func For(h *object.Header) (*Arch, error) {
	if a := find(func(a *Arch) bool { return a.Runs(h) }); a != nil {
		return a, nil
	}
	return nil, fmt.Errorf("tenon cannot link for %s", Describe(h))
}

// Expected names the machine in a message about a file for another.
func (a *Arch) Expected() string {
	if a.Host == "" {
		return a.Name
	}
	return a.Name + " as in " + text.Printable(a.Host)
}

// ForGo returns the machine of one of Go's ports, or nil.
func ForGo(goarch string) *Arch { return find(func(a *Arch) bool { return a.GOARCH == goarch }) }

// Runs reports whether an ELF file was built for this machine.
func (a *Arch) Runs(h *object.Header) bool {
	return h.Machine == a.Machine && h.Format == a.Format && (a.abi == nil || a.abi(h.Flags) == a.abi(a.Flags))
}

// Describe names the machine of an ELF file, supported or not.
func Describe(h *object.Header) string {
	if a := find(func(a *Arch) bool { return a.Runs(h) }); a != nil {
		return a.Name
	}
	order := "little"
	if h.BigEndian {
		order = "big"
	}
	name := strings.ToLower(strings.TrimPrefix(h.Machine.String(), "EM_"))
	flags := ""
	if h.Machine == elf.EM_MIPS && h.Format == MIPSO32.Format {
		flags = fmt.Sprintf(", the ABI of flags %#x", h.Flags)
	}
	return fmt.Sprintf("%s (%d-bit, %s-endian%s)", name, 8*h.WordSize(), order, flags)
}

var unknown Reloc

// Reloc returns the row for a relocation type. Its Operand is Unknown if the
// table has none.
func (a *Arch) Reloc(kind uint32) *Reloc {
	if uint64(kind) < uint64(len(a.Relocs)) {
		return &a.Relocs[kind]
	}
	return &unknown
}

// relocName does without debug/elf's way of naming an unknown type after a known
// one, as in R_MIPS_JALR+1.
func relocName[R interface {
	~int
	fmt.Stringer
}](kind uint32) string {
	if name := R(kind).String(); strings.HasPrefix(name, "R_") && !strings.Contains(name, "+") {
		return name
	}
	return fmt.Sprint("#", kind)
}

// WhyUnsupported returns the end of a message about a type that has no row.
func (a *Arch) WhyUnsupported(kind uint32) string {
	if a.Hint == nil || a.Hint(kind) == "" {
		return ""
	}
	return "; " + a.Hint(kind)
}

// IsWord reports whether a row stores a whole address and nothing else.
func (a *Arch) IsWord(how *Reloc) bool {
	return how.Base == Zero && how.Field == nil && int(how.Size) == a.WordSize()
}

// Wrap reduces a relocation's value as the machine's own arithmetic would.
func (a *Arch) Wrap(v int64) int64 {
	if a.Is64 {
		return v
	}
	return int64(int32(v))
}
