package flat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/text"
)

// Options says what to build an image for, and how.
type Options struct {
	// Target is one of [Targets].
	Target string
	// Context is [User] if empty.
	Context Context
	// Entry is the function that offset 0 leads to. If it is empty, that is dyncode_entry,
	// or without one main.
	Entry string
	// PageSize replaces the target's, for a host whose pages are known to be
	// smaller or larger. It is a power of two, from 4 KiB, or on a board 16, to 2 MiB.
	PageSize uint64

	// Compiler is clang's name or path. If it is empty, the PATH is searched for
	// clang, and then for the newest clang-NN. For a target that needs clang 18, a
	// clang-NN that is new enough comes first.
	Compiler string
	// CompilerFlags follow tenon's own, as in "-DN=3" or "-Os". The default is -O2.
	CompilerFlags []string
	// Warnings gets the messages of a compiler that succeeds. It may be nil.
	Warnings io.Writer

	// Exports, unless nil, is all that the host offers. See [ReadNames].
	Exports []string
	// KernelFunctions adds to the names that user context refuses.
	KernelFunctions []string
}

// maxImageSize bounds a file that holds all of its zero-filled data.
const maxImageSize = 256 << 20

// builder holds checked options.
type builder struct {
	Options
	*target
	arch *arch.Arch
	ctx  context.Context // stops the compiler
	// name stands for the plugin in messages.
	name   string
	inputs []link.Input
	notes  []string
	// entries are the names that Entry may be, the best first.
	entries []string
	// clang is set once there is a source to compile.
	clang string
	files object.Files
}

func (b *builder) notef(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

func newBuilder(ctx context.Context, options Options) (b *builder, err error) {
	b = &builder{Options: options, ctx: ctx}
	if b.target, err = findTarget(b.Target); err != nil {
		return nil, err
	}
	if b.Context, err = ParseContext(string(cmp.Or(b.Context, User))); err != nil {
		return nil, err
	}
	if b.Context == Kernel && b.kernelFlags == "" {
		return nil, fmt.Errorf("%s has no kernel context; leave Options.Context out", b.triple)
	}
	b.PageSize = cmp.Or(b.PageSize, b.pageSize)
	if least := min(b.pageSize, 4<<10); b.PageSize&(b.PageSize-1) != 0 || b.PageSize < least || b.PageSize > 2<<20 {
		return nil, fmt.Errorf("the page size is %d, expected a power of two from %d to 2097152", b.PageSize, least)
	}
	b.entries = []string{usualEntry, otherEntry}
	if b.Entry != "" {
		b.entries = []string{b.Entry}
	}
	return b, nil
}

// Build makes an image from C and assembly sources (.c, .S and .s), ELF objects
// and archives. The same inputs and compiler give the same bytes.
func Build(options Options, files ...string) (*Image, error) {
	return BuildContext(context.Background(), options, files...)
}

// BuildContext is [Build], but once ctx is done it kills the compiler and returns ctx's error.
func BuildContext(ctx context.Context, options Options, files ...string) (image *Image, err error) {
	b, err := newBuilder(ctx, options)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errors.New("no input files")
	}
	b.name = text.Printable(files[0])
	defer b.files.Close()
	if err = b.readInputs(files); err == nil {
		err = object.Guard(func() error {
			image, err = b.build()
			return err
		})
	}
	return image, b.blameOldClang(err)
}

func (b *builder) build() (*Image, error) {
	if err := b.chooseABI(); err != nil {
		return nil, err
	}
	start := bindingStart
	l, reference, err := b.linkFirstEntry(start)
	if err == nil && len(l.Late)+len(l.Rebase)+len(l.Init) == 0 {
		start = jumpingStart
		l, reference, err = b.linkTwice(start)
	}
	if err != nil {
		return nil, err
	}
	if err := b.checkContents(l); err != nil {
		return nil, err
	}
	slices.SortFunc(l.Late, func(x, y link.LateImport) int { return strings.Compare(x.Name, y.Name) })
	if err := b.checkImports(l); err != nil {
		return nil, err
	}
	e, err := b.findEntry(l)
	if err != nil {
		return nil, err
	}
	if e.Assumed && e.Resolver == AddedResolver {
		b.notef("%s has no debug information, so it is taken to have no resolver of its own, and up to %d "+
			"parameters that are pointers or %d-bit integers; compile it with -g to have that checked",
			link.Display(b.Entry), b.convention.assumedParameters(), 8*b.convention.word)
	}
	memory := l.memory
	if start == bindingStart {
		memory = appendTables(memory, l.Image, e)
	}
	image := b.describe(l, pad(memory, b.PageSize))
	image.Entry, image.Notes = e.Entry, b.notes
	image.Entry.Offset = b.arch.CodeBit

	if err := audit(image, reference); err != nil {
		return nil, fmt.Errorf("%s: the image failed its audit: %w", b.name, err)
	}
	return image, nil
}

// checkContents refuses what only a real loader could do.
func (b *builder) checkContents(l *linked) error {
	nameOf := func(function uint64) string {
		if s, ok := l.Symbols.Covering(function); ok {
			return link.Display(s.Name)
		}
		return fmt.Sprintf("the function at %#x", function)
	}
	switch {
	case len(l.Fini) > 0:
		return fmt.Errorf("%s: %s is a destructor, which nothing would run; call it from %s",
			b.name, nameOf(l.Fini[0]), b.Entry)
	case len(l.IFuncs) > 0:
		return fmt.Errorf("%s: %s chooses an indirect function (ifunc), which a flat image cannot have; use a function pointer", b.name, nameOf(l.IFuncs[0].Resolver))
	}
	return cmp.Or(b.checkStamps(l.plan.Files()), b.checkProcessor(l.plan))
}

func (b *builder) describe(l *linked, memory []byte) *Image {
	image := &Image{Bytes: memory, Description: Description{
		Version: FormatVersion, Target: b.triple, Context: b.Context,
		Size: uint64(len(memory)), PageSize: b.PageSize, Align: l.align, Imports: []Import{},
		ABI: l.plan.Arch.Traits.Names(),
	}}
	for _, late := range l.Late {
		image.Imports = append(image.Imports, Import{late.Name, HashOf(late.Name), late.Weak})
	}
	rights := [...]Access{link.Execute: Executable, link.Read: ReadOnly, link.Write: Writable}
	for _, s := range l.plan.Segments {
		image.Ranges = append(image.Ranges, Range{s.Offset, s.Size, rights[s.Access]})
	}
	last := &image.Ranges[len(image.Ranges)-1]
	last.Size = image.Size - last.Offset // with the start code's tables
	return image
}

// readInputs compiles the sources and maps the other files, keeping their order.
func (b *builder) readInputs(files []string) error {
	b.inputs = make([]link.Input, len(files))
	var sources []*link.Input
	for i, path := range files {
		in := &b.inputs[i]
		in.Name = path
		if isSource(path) {
			sources = append(sources, in)
			continue
		}
		m, err := b.files.Open(path)
		if err != nil {
			return err
		}
		in.Data, in.Open = m.Data, b.files.MembersOf(path)
	}
	return b.compileAll(sources)
}
