package tenon_test

import (
	"path/filepath"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
)

// FuzzFiles takes any bytes through the readers and the linker, as far as an image.
// Nothing runs, since the image is for another machine's memory.
func FuzzFiles(f *testing.F) {
	const source = `
		extern int far[] __attribute__((weak)); void call(void);
		char *erl_id = "seed"; int tentative, *pointer = far + 2;
		__attribute__((constructor, section("named"))) void f(void) { call(); tentative++; }`
	for _, machine := range []testenv.Machine{testenv.AMD64, testenv.ARM64, testenv.I386, testenv.MIPSLE} {
		f.Add(testenv.Read(f, testenv.Compile(f, machine.Compiler("gcc -Os -fcommon"), "seed.c", source)))
	}
	object := testenv.Compile(f, "g++ -Os -fPIC", "seed.cc", `inline int &n() { static int n; return n; } int f() { return n()++; }`)
	f.Add(testenv.Read(f, testenv.Compile(f, "gcc -Os -fPIC", "seed.c", `__thread int n = 1; int f(void) { return n; }`)))
	for _, command := range []string{
		"ar rcs", "ar rcS", "gcc -shared -s -Wl,-z,noseparate-code,-z,pack-relative-relocs,--default-symver -o", "gcc -shared -nostdlib -s -Wl,-z,noseparate-code,--hash-style=sysv -o",
	} {
		output, words := filepath.Join(f.TempDir(), "seed"), strings.Fields(command)
		testenv.Run(f, words[0], append(words[1:], output, object)...)
		f.Add(testenv.Read(f, output))
	}
	f.Add([]byte("00100000 T start\n0x10 00000004 D sized\n  U undefined\n"))

	f.Fuzz(func(t *testing.T, data []byte) {
		file := tenon.Bytes("input", data)
		_, _ = tenon.Inspect(file)
		_, _ = tenon.ReadSymbols(file)
		l := newLoader(t, tenon.WithMemory(tenon.Memory{Base: 0x10000, RAM: make([]byte, 1<<19)}))
		if _, err := l.LoadWith(tenon.LoadOptions{AllowPending: true}, file); err != nil {
			equal(t, len(l.Modules())+len(l.Pending()), 0)
			return
		}
		for _, p := range l.Pending() {
			_ = l.Define(p.Name, 0x2000)
		}
		must(must(l.Image(true))(t).ELF())(t)
	})
}
