// Package bindgen makes a Go package from C headers and their library, as "tenon bind" does.
//
// Generating takes a C compiler. Building and running the package do not: it has the library
// inside, linked already, and calls it through [tenon/bindrt].
package bindgen

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"go/token"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"tenon/bindgen/internal/gosource"
	"tenon/bindgen/internal/header"
	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/prelink"
	"tenon/internal/text"
)

// Options say what to bind.
type Options struct {
	// Package is the Go package's name.
	Package string
	// GOARCH is amd64 or arm64. The default is that of this program.
	GOARCH string
	// Inputs are headers, which end in .h, and sources, objects, archives and shared libraries.
	// A header that is no file is looked for as #include would.
	Inputs []string
	// IncludeDirs, Defines, LibraryDirs and Libraries are as a compiler's -I, -D, -L and -l.
	IncludeDirs, Defines, LibraryDirs, Libraries []string
	// PkgConfig names packages whose flags pkg-config supplies.
	PkgConfig []string
	// Static has Libraries and PkgConfig take an archive wherever there is one.
	Static bool
	// Embed puts the shared libraries in the package, so that the system need not have them.
	Embed bool
	// Only, if set, picks by their C names the functions, variables and types to bind. Constants
	// and the types that those need are always there.
	Only *regexp.Regexp
	// Short picks the functions that return at once, and never block or call back.
	Short *regexp.Regexp
	// Compiler is the C compiler, with any flags. The default is cc, or for another machine
	// Debian's cross compiler.
	Compiler []string
}

// A Package is what Generate makes, for one GOARCH.
type Package struct {
	// Files have names that end in the system and the machine, so others' fit beside them.
	Files []File
	// LeftOut is sorted by reason. The Go file ends with the same list.
	LeftOut []Omission
}

// A File belongs in the package's folder.
type File struct {
	Name string
	Data []byte
}

// An Omission is a C name that is not bound, or not in full.
type Omission struct{ Name, Reason string }

// job is one run.
type job struct {
	Options
	arch *arch.Arch
	inputs
	// supplied are the symbols that shared libraries need from the image.
	supplied []string
	header   *header.Header
	bound    []gosource.Bound
	leftOut  []header.Omission
	image    *prelink.Image
	made     *Package
}

// Generate makes a package. The same input gives the same bytes.
func Generate(o Options) (*Package, error) {
	o.GOARCH = cmp.Or(o.GOARCH, runtime.GOARCH)
	if o.GOARCH != "amd64" && o.GOARCH != "arm64" {
		return nil, fmt.Errorf("a package can be made for amd64 or arm64, not %s", text.Printable(o.GOARCH))
	}
	if !token.IsIdentifier(o.Package) || o.Package == "_" {
		return nil, fmt.Errorf("%q cannot be the name of a Go package", o.Package)
	}
	j := &job{Options: o, arch: arch.ForGo(o.GOARCH)}
	defer j.files.Close()
	err := object.Guard(func() error {
		for _, phase := range []func() error{j.readInputs, j.checkShared, j.readHeaders, j.choose, j.link, j.write} {
			if err := phase(); err != nil {
				return err
			}
		}
		return nil
	})
	return j.made, err
}

func (j *job) readHeaders() (err error) {
	j.header, err = header.Read(header.Config{
		Target: j.target, Compiler: j.compiler, Headers: j.headers, IsMain: j.isMain,
	})
	return err
}

func (j *job) wants(name string) bool { return j.Only == nil || j.Only.MatchString(name) }

// choose picks the symbols to bind.
func (j *job) choose() error {
	for _, o := range j.header.LeftOut {
		if j.wants(o.Name) {
			j.leftOut = append(j.leftOut, o)
		}
	}
	var undefined []string
	for _, s := range j.header.Symbols {
		if !j.wants(s.Name) {
			continue
		}
		err := gosource.Check(s)
		if s.Linked != "" && !j.defines(s.Linked) {
			err, undefined = errors.New("no library defines it"), append(undefined, s.Name)
		}
		if err != nil {
			j.leftOut = append(j.leftOut, header.Omission{Name: s.Name, Reason: err.Error()})
			continue
		}
		j.bound = append(j.bound, gosource.Bound{Symbol: s, Short: j.Short != nil && j.Short.MatchString(s.Name)})
	}
	isLinked := func(b gosource.Bound) bool { return b.Linked != "" }
	isWanted := func(t *header.Type) bool { return j.wants(t.Name) }
	switch {
	case len(undefined) > len(j.bound) && !slices.ContainsFunc(j.bound, isLinked): // more than a stray declaration
		return fmt.Errorf("no library defines %s; name the one that does", text.Printable(text.Some(undefined, 3)))
	case j.Only != nil && len(j.bound)+len(j.leftOut) == 0 && !slices.ContainsFunc(j.header.Types, isWanted):
		return fmt.Errorf("the headers declare nothing that matches %s", j.Only)
	case j.Short != nil && !slices.ContainsFunc(j.bound, func(b gosource.Bound) bool { return b.Short }):
		return fmt.Errorf("no function to mark as short matches %s", j.Short)
	}
	return nil
}

func (j *job) write() error {
	source, leftOut, err := gosource.Write(gosource.Config{
		Name: j.Package, Arch: j.arch, About: j.about(), Header: j.header, Bound: j.bound,
		Wants: j.wants, LeftOut: j.leftOut, ImageSize: len(j.image.Data),
	})
	if err != nil {
		return err
	}
	digest := sha256.Sum256(j.image.Data)
	locator, stem := fmt.Sprintf("tenon_image_%x", digest[:12]), "tenon_linux_"+j.GOARCH
	j.made = &Package{Files: []File{
		{stem + ".syso", prelink.Syso(j.arch, j.image.Data, locator)},
		{stem + ".s", gosource.Assembly(j.arch, locator)},
		{stem + ".go", source},
	}}
	for _, o := range leftOut {
		j.made.LeftOut = append(j.made.LeftOut, Omission(o))
	}
	return nil
}

// about returns the package's comment, after its name.
func (j *job) about() string {
	var headers []string
	for _, path := range j.headers {
		headers = append(headers, filepath.Base(path))
	}
	newest := []int{2, 17} // which has all that the start code needs
	for _, version := range j.image.Versions {
		parts := make([]int, 2)
		_, err := fmt.Sscanf(version, "GLIBC_%d.%d", &parts[0], &parts[1])
		if err == nil && slices.Compare(parts, newest) > 0 {
			newest = parts
		}
	}
	return fmt.Sprintf("binds %s, without cgo.\n\nOn linux/%s it needs glibc %d.%d or later, and opens %s.\n"+
		"Any other library that it was made from is inside it, under that library's licence.",
		text.Some(headers, 3), j.GOARCH, newest[0], newest[1], strings.Join(j.image.Needed, ", "))
}
