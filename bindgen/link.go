package bindgen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tenon/bindgen/internal/gosource"
	"tenon/bindgen/internal/header"
	"tenon/internal/link"
	"tenon/internal/native/image"
	"tenon/internal/prelink"
)

// glueName is what messages call the object with the table and the headers' own functions.
const glueName = "the headers"

// link makes the image. A function in a header may call what the library lacks, as a declaration
// may name it, and is then left out likewise.
func (j *job) link() error {
	for {
		err := j.linkBound()
		undefined, ok := errors.AsType[*link.UndefinedError](err)
		if !ok {
			return err
		}
		before := len(j.bound)
		for _, u := range undefined.Symbols {
			j.bound = slices.DeleteFunc(j.bound, func(b gosource.Bound) bool {
				needs := u.File == glueName && u.NeededBy == b.Declared
				if needs {
					reason := fmt.Sprintf("it needs %s, which no library defines", u.Name)
					j.leftOut = append(j.leftOut, header.Omission{Name: b.Name, Reason: reason})
				}
				return needs
			})
		}
		if len(j.bound) == before {
			undefined.Advice = "Name the library that defines them, or bind less with --only."
			return undefined
		}
	}
}

func (j *job) linkBound() error {
	var undefine, entries strings.Builder
	exports := slices.Clone(j.supplied)
	indexes := map[string]int{}
	for i := range j.bound {
		b := &j.bound[i]
		if _, listed := indexes[b.Declared]; !listed {
			indexes[b.Declared], exports = len(indexes), append(exports, cmp.Or(b.Linked, b.Declared))
			fmt.Fprintf(&undefine, "#undef %s\n", b.Declared)
			fmt.Fprintf(&entries, "(void *)&%s,\n", b.Declared)
		}
		b.Index = indexes[b.Declared]
	}
	source := fmt.Sprintf("%svoid *const %s[] = {\n%s0};\n", &undefine, image.TableSymbol, &entries)
	glue, err := j.header.Compiler().Compile(source)
	if err != nil {
		return err
	}
	j.image, err = prelink.Link(prelink.Config{
		Name: j.Package, Arch: j.arch, Exports: exports, Libraries: j.shared,
		Objects: slices.Concat([]link.Input{{Name: glueName, Data: glue}}, j.objects),
	})
	return err
}
