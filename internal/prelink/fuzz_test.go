//go:build linux && amd64

package prelink

import (
	"bytes"
	"debug/elf"
	"testing"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// FuzzLink has any object either refused, or made into a file that debug/elf reads.
func FuzzLink(f *testing.F) {
	const source = `
		extern int opterr; extern "C" int puts(const char *); __thread int n = 1;
		int unreached() { return puts("x"); }
		struct S { ~S() { opterr++; } }; inline int f() { S s; return puts("") + n; }
		extern "C" { int __gxx_personality_v0; void _Unwind_Resume() {} void *tenon_table[] = {(void *)f, &opterr}; }`
	libc := must.Get(must.Get(object.Parse("libc", testenv.Read(f, testenv.Library(f, "libc.so.6")))).Dynamic())
	nonshared := testenv.Read(f, testenv.Library(f, "libc_nonshared.a"))
	prelink := func(data []byte) (*Image, error) {
		return Link(Config{
			Name: "fuzz", Arch: arch.X86_64, Libraries: []*Library{{Dynamic: libc, Name: "libc.so.6"}},
			Objects: []link.Input{{Name: "input", Data: data}, {Name: "nonshared", Data: nonshared}},
		})
	}
	seed := testenv.Read(f, testenv.Compile(f, "g++ -O1 -fPIE -ffunction-sections", "seed.cc", source))
	if _, err := prelink(seed); err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if made, err := prelink(data); err == nil {
			if _, err := elf.NewFile(bytes.NewReader(made.Data)); err != nil {
				t.Error(err)
			}
		}
	})
}
