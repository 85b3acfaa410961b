// Package prelink links objects into an image: a shared object for a Go program to embed,
// which package image loads. Unlike a system's linker, it takes code that was compiled for
// an executable, as most static libraries are.
package prelink

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/native"
	"tenon/internal/native/image"
	"tenon/internal/object"
	"tenon/internal/text"
)

// Config is an image to make.
type Config struct {
	Name string
	Arch *arch.Arch
	// Objects define image.TableSymbol, and only what that and the exports reach is linked.
	Objects []link.Input
	// Libraries are searched in order for whatever is still undefined.
	Libraries []*Library
	// Exports are listed in the dynamic symbol table, if the image defines them.
	Exports []string
}

// A Library is a shared object to import from.
type Library struct {
	*object.Dynamic
	// Name is what the system's loader knows it by.
	Name string
	// Implied marks one that is needed only if something refers to it, and not just weakly.
	Implied bool
	// Embedded, unless it is nil, is its file, which the image then carries.
	Embedded []byte
}

// An Image is the result.
type Image struct {
	Data []byte
	// Needed are the libraries that the system must have, and Versions what they must define.
	Needed, Versions []string
}

// linker makes one image. It links at address 0, and the writer's tables push all that up.
type linker struct {
	Config
	plan    *link.Plan
	linked  *link.Image
	memory  []byte
	tls     link.TLS
	imports map[string]*imported
	used    map[*Library]bool
}

// imported is a symbol that a library supplies.
type imported struct {
	object.Symbol
	name, version string
	library       *Library
}

const startSymbol = "tenon_start_image"

// Link makes an image. The same input gives the same bytes.
func Link(c Config) (*Image, error) {
	l := &linker{Config: c, imports: map[string]*imported{}, used: map[*Library]bool{}}
	if err := l.link(); err != nil {
		return nil, err
	}
	trial, err := l.compose(0)
	if err != nil {
		return nil, err
	}
	out, err := l.compose(trial.Room())
	if err != nil {
		return nil, err
	}
	made := &Image{Data: bytes.Join(out.Pieces(), nil)}
	for _, library := range out.needed {
		if library.Embedded == nil {
			made.Needed = append(made.Needed, library.Name)
		}
	}
	for _, s := range out.Symbols {
		if s.Version != nil && !slices.Contains(made.Versions, s.Version.Name) {
			made.Versions = append(made.Versions, s.Version.Name)
		}
	}
	return made, out.locateSymbols(made.Data)
}

func (l *linker) link() (err error) {
	config := link.Config{
		Name: l.Name, Arch: l.Arch, PageSize: l.Arch.PageSize, Movable: true, Library: true,
		Roots: append([]string{image.TableSymbol, startSymbol}, l.Exports...), OnlyRoots: true, Lookup: l.lookup,
	}
	start := native.ImageCode(l.Arch.GOARCH)
	if l.plan, err = link.NewPlan(config, append(start, l.Objects...)); err != nil {
		return err
	}
	const largest = 1 << 30 // Go's linker and 32-bit distances have room for that
	if l.plan.Size > largest {
		return text.ErrorIn(l.Name, "the image needs %d MiB, and the limit is %d", l.plan.Size>>20, largest>>20)
	}
	if l.plan.Align > l.Arch.PageSize {
		return text.ErrorIn(l.Name, "a section is aligned to %d bytes; the limit is %d", l.plan.Align, l.Arch.PageSize)
	}
	l.memory = make([]byte, object.AlignUp(l.plan.Filled, l.Arch.PageSize))
	l.linked, err = l.plan.Apply(l.memory, 0, l.bindTLS)
	return err
}

func (l *linker) lookup(r link.Request) (link.Import, error) {
	if r.Optional || r.Hidden {
		return link.Import{}, nil
	}
	for _, library := range l.Libraries {
		if r.Weak && library.Implied && !l.used[library] {
			continue
		}
		s, version, ok := library.Find(r.Name)
		if !ok {
			continue
		}
		found := &imported{s, strings.Clone(r.Name), version, library}
		l.imports[found.name], l.used[library] = found, true
		if s.Type() == elf.STT_TLS {
			return link.Import{Origin: link.Bound, Block: found}, nil
		}
		return link.Import{Origin: link.Late}, nil
	}
	return link.Import{}, nil
}

// bindTLS leaves all to the system's loader, but for offsets in the image's own block.
func (l *linker) bindTLS(tls link.TLS) ([][2]uint64, error) {
	l.tls = tls
	answers := make([][2]uint64, len(tls.Requests))
	for i, r := range tls.Requests {
		if r.Block == nil && r.Kind == link.IndexedTLS {
			answers[i][1] = r.Offset
		}
	}
	return answers, nil
}

func (l *linker) address(name string) uint64 {
	s, _ := l.linked.Symbols.Lookup(name)
	return s.Addr
}

// notPIC reports a place that cannot be made to work in a shared object.
func (l *linker) notPIC(site link.LateSite, target string) error {
	where := fmt.Sprintf("%#x", site.Addr)
	if s, ok := l.linked.Symbols.Covering(site.Addr); ok {
		where = fmt.Sprintf("%s+%#x", link.Display(s.Name), site.Addr-s.Addr)
	}
	return text.ErrorIn(l.Name, "%s reaches %s by %s, which an image cannot do; recompile with -fPIC",
		where, link.Display(target), l.Arch.RelocName(site.Type))
}
