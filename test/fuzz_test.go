package test

import (
	"path/filepath"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func seedFiles(t testing.TB) (seeds [][]byte) {
	const source = `
		extern int far[] __attribute__((weak)); void call(void);
		char *erl_id = "seed"; int tentative, *pointer = far + 2;
		__attribute__((constructor, section("named"))) void f(void) { call(); tentative++; }`
	for _, machine := range []testenv.Machine{testenv.AMD64, testenv.ARM64, testenv.I386, testenv.MIPSLE} {
		seeds = append(seeds, testenv.Read(t, testenv.Compile(t, machine.Compiler("gcc -Os -fcommon"), "seed.c", source)))
	}
	object := testenv.Compile(t, "g++ -Os -fPIC", "seed.cc", `inline int &n() { static int n; return n; } int f() { return n()++; }`)
	seeds = append(seeds, testenv.Read(t, testenv.Compile(t, "gcc -Os -fPIC", "seed.c", `__thread int n = 1; int f(void) { return n; }`)))
	for _, command := range []string{
		"ar rcs", "ar rcS", "gcc -shared -s -Wl,-z,noseparate-code,-z,pack-relative-relocs,--default-symver -o", "gcc -shared -nostdlib -s -Wl,-z,noseparate-code,--hash-style=sysv -o",
	} {
		output := filepath.Join(t.TempDir(), "seed")
		words := strings.Fields(command)
		testenv.Run(t, words[0], append(words[1:], output, object)...)
		seeds = append(seeds, testenv.Read(t, output))
	}
	return append(seeds, []byte("00100000 T start\n0x10 00000004 D sized\n  U undefined\n"))
}

// linkAnything takes a file through the readers and the linker, as far as an image.
// Nothing runs, since the image is for another machine's memory.
func linkAnything(t *testing.T, file tenon.Source) {
	_, _ = tenon.Inspect(file)
	_, _ = tenon.ReadSymbols(file)
	l := must.Get(tenon.New(tenon.WithMemory(tenon.Memory{Base: 0x10000, PageSize: 256, RAM: make([]byte, 1<<15)})))
	defer func() { must.Do(l.Close()) }()
	if _, err := l.LoadWith(tenon.LoadOptions{AllowPending: true}, file); err != nil {
		equal(t, len(l.Modules())+len(l.Pending()), 0)
		return
	}
	for _, p := range l.Pending() {
		_ = l.Define(p.Name, 0x2000)
	}
	must.Get(must.Get(l.Image(true)).ELF())
}

func FuzzFiles(f *testing.F) {
	for _, seed := range seedFiles(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { linkAnything(t, tenon.Bytes("input", data)) })
}
