package relink

import (
	"sync"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/kmod"
)

// A machine is all that binding by address needs to know of a processor, beyond its relocations.
type machine interface {
	// pieces returns the code that tenon may add to a module, a section for each piece.
	pieces() *file
	// adapt rewrites, for good, those references to weak imports that the loader would not apply.
	adapt(module *file)

	// bias is how far past its symbol and addend a reference leads.
	bias(r reference) uint64
	// startsFragment reports whether a reference is to the start of code that has no symbol.
	startsFragment(r reference, to spot) bool
	// visitCode reaches what some code may get to without a relocation that says so.
	visitCode(w *walk, code part)
	// enterAlternative goes as far beyond a field of .altinstructions as the kernel may.
	enterAlternative(w *walk, r reference)

	// checksLandings reports whether an indirect call may have to land on a special instruction.
	checksLandings(module *file, symbols *kmod.SymbolMap, config configLookup) bool
	// landings lists the addresses of those in an image, in ascending order.
	landings(image *object.File) []uint64
	// useOf says what a reference to a function is for.
	useOf(r reference) use
	// lacksLanding is the refusal of a reference that needs one.
	lacksLanding(r reference) *refusal
}

// A configLookup is as [kmod.Kernel.Config].
type configLookup func(option string) (string, error)

type use int

const (
	directCall use = iota
	// nullTest is of an address that the code may go on to call.
	nullTest
	indirectCall
)

// machineOf returns nil if modules of that architecture are not bound by address.
func machineOf(a *arch.Arch) machine {
	switch a {
	case arch.X86_64:
		return amd64{}
	case arch.AArch64:
		return arm64{}
	}
	return nil
}

// embedded parses one of the objects in the guard folder when it is first needed.
func embedded(data *[]byte) func() *file {
	return sync.OnceValue(func() *file {
		editor, err := object.Edit("guard", *data)
		if err != nil {
			panic(err)
		}
		return &file{Editor: editor}
	})
}
