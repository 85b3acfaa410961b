//go:build linux && amd64

package boards

import (
	"testing"

	"tenon"
	"tenon/internal/testenv"
)

// FuzzLink reaches the build attributes, RISC-V's padding and pairs, Arm's unwind index and the
// debug information.
func FuzzLink(f *testing.F) {
	const source = `extern int host(int), table[]; static int own = 1;
		int main(void) { for (int i = 0; i < own; i++) own += host(table[i]); return host(own); }`
	for _, compiler := range []string{
		testenv.CortexM0.GCC + " -funwind-tables", testenv.ARM7.Clang, testenv.RV64.GCC + " -falign-loops=16",
		testenv.RV32.Clang + " -fPIC -falign-functions=32", testenv.MIPSLE.Compiler("gcc"),
	} {
		f.Add(testenv.Read(f, testenv.Compile(f, compiler+" -O2 -g", "m.c", source)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := tenon.New(tenon.WithMemory(tenon.Memory{Base: 0x10000, Data: 0x60000000, DebugInfo: true}))
		if err != nil {
			t.Fatal(err)
		}
		m, err := l.LoadWith(tenon.LoadOptions{AllowPending: true}, tenon.Bytes("m.o", data))
		if err != nil {
			return
		}
		if _, size := m.Bounds(); size > 1<<20 {
			return
		}
		image, err := l.Image(true)
		if err != nil {
			return
		}
		if file, err := image.ELF(); err == nil {
			if _, err := tenon.ReadHost(tenon.Bytes("image", file)); err != nil {
				t.Errorf("the image cannot be read back: %v", err)
			}
		}
	})
}
