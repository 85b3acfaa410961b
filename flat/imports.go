package flat

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tenon/internal/link"
	"tenon/internal/text"
)

// ErrNotOffered matches the error for an import that the host will not have: one
// that [Options.Exports] lacks, or a kernel's function in user context.
var ErrNotOffered = errors.New("the host does not offer an import")

type notOfferedError struct{ error }

func (notOfferedError) Is(target error) bool { return target == ErrNotOffered }

//go:embed kernel_functions.txt
var kernelFunctions string

// helperName matches the arithmetic routines of libgcc and compiler-rt.
var helperName = sync.OnceValue(func() *regexp.Regexp {
	const onBoards = `^__(aeabi_[a-z]+\d?[a-z]*$|gnu_thumb1_|riscv_(save|restore)_)|`
	return regexp.MustCompile(onBoards + `^__(u?(div|mod)|add|sub|mulo?|neg|eq|ne|[lg][te]|unord|cmp|` +
		`extend|trunc|fix(uns)?|float(un)?|powi)([bhsdxt][fic]){1,2}[234]?$`)
})

// checkImports refuses the imports that cannot work, and notes its doubts about others.
func (b *builder) checkImports(l *linked) (err error) {
	offered := map[Hash][]string{}
	for _, name := range b.Exports {
		if hash := HashOf(name); !slices.Contains(offered[hash], name) {
			offered[hash] = append(offered[hash], name)
		}
	}
	kernelOnly := b.kernelOnly()
	byHash := make(map[Hash]string, len(l.Late))
	var emulatedTLS, helpers, misplaced, missing []string
	for _, late := range l.Late {
		name, hash := late.Name, HashOf(late.Name)
		if other, taken := byHash[hash]; taken {
			return b.refuse(l, []string{other, name}, "have the same hash, "+hash.String(),
				"The resolver could not tell them apart, as leading underscores do not count. Rename one.")
		}
		byHash[hash] = name
		switch exports := offered[hash]; {
		case name == "__emutls_get_address":
			emulatedTLS = append(emulatedTLS, name)
		case len(exports) > 1:
			b.notef("the host's %s have one hash; its resolver has to answer with %s",
				text.Printable(strings.Join(exports, " and ")), link.Display(name))
		case len(exports) > 0 || late.Weak:
		case strings.HasPrefix(name, "__") && name != "__aeabi_atexit" && helperName().MatchString(name):
			helpers = append(helpers, name)
		case kernelOnly[hash]:
			misplaced = append(misplaced, name)
		case b.Exports != nil:
			missing = append(missing, name)
		}
	}
	switch {
	case len(emulatedTLS) > 0:
		err = b.refuse(l, emulatedTLS, "would emulate thread-local storage", "A flat image cannot have thread-local variables.")
	case len(helpers) > 0:
		advice := "Name the compiler's own library among the inputs: libgcc.a, or compiler-rt's builtins."
		if b.Context == Kernel {
			advice = "Kernel context has no floating point."
		}
		err = b.refuse(l, helpers, "would do arithmetic that tenon does not supply", advice)
	case len(misplaced) > 0:
		err = notOfferedError{b.refuse(l, misplaced, "can only come from a kernel",
			"Build with Options.Context kernel, or name what the host does offer with Options.Exports.")}
	case len(missing) > 0:
		err = notOfferedError{b.refuse(l, missing, "cannot be found among the host's exports",
			"Define what is missing, or declare it weak and test it before use.")}
	}
	return err
}

func (b *builder) refuse(l *linked, names []string, fault, advice string) error {
	return fmt.Errorf("%s: %s %s%s%s", b.name, text.Count(len(names), "import"), fault, l.plan.ListUses(names), advice)
}

func (b *builder) kernelOnly() map[Hash]bool {
	if b.Context == Kernel {
		return nil
	}
	names, _ := appendNames(nil, "kernel_functions.txt", kernelFunctions) // a test reads it too
	if b.convention.onBoard {
		names = nil // a firmware may well have a printk
	}
	hashes := make(map[Hash]bool, len(names))
	for _, name := range append(names, b.KernelFunctions...) {
		hashes[HashOf(name)] = true
	}
	return hashes
}
