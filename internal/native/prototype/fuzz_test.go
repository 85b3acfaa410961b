//go:build linux && amd64

package prototype

import (
	"errors"
	"reflect"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
)

// Whatever the debug information holds, a check ends in a verdict, or says that there is none.
func FuzzPrototypes(f *testing.F) {
	const source = `
		struct in { char c[2][3]; unsigned bits : 3; union { float f; int i; }; };
		struct out { struct in in; struct out *next; double _Complex z; };
		typedef const struct out named;
		named f(struct in a, named *b, int (*c)(long, ...), enum e { x } d) { return *b; }`
	for _, compiler := range []string{"gcc -g", "gcc -O2 -gdwarf-3"} {
		f.Add(testenv.Read(f, testenv.Compile(f, compiler, "seed.c", source)))
	}
	type in struct {
		C    [6]byte
		Bits uint16
		F    int32
	}
	types := []reflect.Type{
		reflect.TypeFor[func()](), reflect.TypeFor[func(in, *in, func(int) int32, int32) complex128](),
		reflect.TypeFor[func(_, _, _, _, _, _ int)](),
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := object.Parse("input", data)
		if err != nil || !Described(parsed) {
			return
		}
		file := File{Name: "input", Data: data, Sections: parsed.Sections}
		if c, err := file.Find("f", 0); c != nil && err == nil {
			for _, goType := range types {
				if err := c.Check(goType); err != nil && !errors.Is(err, ErrMismatch) && !errors.Is(err, ErrUnknown) {
					t.Error(err)
				}
			}
		}
	})
}
