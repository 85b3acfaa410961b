package relink

import (
	"errors"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod"
)

// Options vary how a module is bound. The zero value leaves it unsigned.
type Options struct {
	// Key signs the result.
	Key *Key
	// DropBTF leaves out the module's BTF if it does not suit the kernel.
	DropBTF bool
	// Siblings are modules whose exports count as the kernel's. They are not judged,
	// and the module itself may be among them.
	Siblings []*kmod.Module
	// These are as in [kmod.Options].
	BuiltFor      *kmod.Kernel
	Vouched       []string
	StableABI     *kmod.StableABI
	IgnoreFolders []string
}

// Result is a module as it was bound for one kernel. Whether that kernel trusts its
// signature, or does without one, has not been judged: ask [kmod.Kernel.Check].
type Result struct {
	// Data is the file, in the input's compression.
	Data []byte
	// Module is what Data holds, under the input's path.
	Module *kmod.Module
	Info   *Info
	// Changed is false if the input was already right for the kernel. It then keeps
	// its signature, unless there is a key to sign with.
	Changed bool
}

// Info describes a prepared module.
type Info struct {
	// Version is that of the format. It is 0 for a module from OpenSS7's tools, which
	// may hold addresses without a guard, and so must be relinked for any kernel.
	Version  int           `json:"version"`
	Strategy kmod.Strategy `json:"strategy"`
	// Prepared is the build that the module was prepared for, as far as it was known.
	Prepared kmod.Build `json:"prepared,omitzero"`
	// Bound is the only build that the module starts on. It is zero if no symbol is
	// bound by address.
	Bound kmod.Build `json:"bound,omitzero"`
	// Symbols are the weak and the unexported imports, sorted by name. All others are
	// left to the kernel's loader.
	Symbols []Symbol `json:"symbols"`
}

// Symbol is an import that is settled anew for each kernel.
type Symbol struct {
	Name  string `json:"name"`
	Weak  bool   `json:"weak,omitempty"`
	State State  `json:"state"`
	// Address is that of a Bound symbol, as in the kernel's symbol map.
	Address uint64 `json:"address,omitempty"`
	// Reason says why it is Null.
	Reason string `json:"reason,omitempty"`
	// Prototype is the symbol's type when the module was prepared, if that was known.
	Prototype string `json:"prototype,omitempty"`
}

// State is what has become of a symbol.
type State string

// The states.
const (
	Linked   State = "linked"   // left to the kernel's loader
	Bound    State = "bound"    // by address
	Null     State = "null"     // weak, and not to be had
	Deferred State = "deferred" // to be bound by Load
)

// ErrMisfit is matched by every *MisfitError.
var ErrMisfit = errors.New("the module does not fit the kernel")

// MisfitError says why the kernel's loader, the strategy or a safety rule refuses.
type MisfitError struct {
	// Module is the module's Path, and Kernel the kernel's Name.
	Module, Kernel string
	Problems       []kmod.Problem

	cause error // the running kernel's errno
}

// CannotTell reports whether every problem is a doubt, so that the module may fit after all.
func (e *MisfitError) CannotTell() bool {
	return !slices.ContainsFunc(e.Problems, func(p kmod.Problem) bool { return !p.Doubt })
}

func (e *MisfitError) Error() string {
	headline := e.Module + " does not fit " + e.Kernel
	if e.CannotTell() {
		headline = "cannot tell whether " + e.Module + " fits " + e.Kernel
	}
	lines := []string{text.Printable(headline)}
	var advice []string
	shown := e.Problems[:min(len(e.Problems), 12)]
	for _, p := range shown {
		if p.Symbol != "" {
			p.Message = text.Printable(p.Symbol) + ": " + p.Message
		}
		lines = append(lines, "  "+p.Message)
		if p.Advice != "" && !slices.Contains(advice, p.Advice) {
			advice = append(advice, p.Advice)
		}
	}
	if folded := len(e.Problems) - len(shown); folded > 0 {
		lines = append(lines, "  ... and "+text.Count(folded, "more problem"))
	}
	return strings.Join(append(lines, advice...), "\n")
}

// Is matches ErrMisfit.
func (e *MisfitError) Is(target error) bool { return target == ErrMisfit }

func (e *MisfitError) Unwrap() error { return e.cause }
