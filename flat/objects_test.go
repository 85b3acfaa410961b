//go:build linux && amd64

package flat_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tenon/flat"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestObjectsFromGCC(t *testing.T) {
	t.Parallel()
	for _, target := range []string{linux, "aarch64-linux-gnu"} {
		for _, name := range []string{"automatic", "helpers"} {
			source := must.Get(filepath.Abs("testdata/cases/" + name + ".c"))
			h := buildHost(t, target, source)
			for _, flags := range []string{"-g -O2", "-O1 -fno-plt -ffunction-sections -fdata-sections"} {
				compiled := testenv.Compile(t, machineOf(target).Compiler("gcc -fPIC "+flags), "p.c", `#include "`+source+`"`)
				image := build(t, flat.Options{Target: target}, compiled)
				assumed := !strings.Contains(flags, "-g")
				if image.Entry.Assumed != assumed || (len(image.Notes) > 0) != (assumed && name == "automatic") {
					t.Errorf("%s %s: %+v, notes %q", name, flags, image.Entry, image.Notes)
				}
				h.check(t, image)
			}
		}
	}
}

// Debian's zlib has tables of function pointers, and imports malloc and free.
func TestRealLibrary(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("to and fro, ", 300)
	source := testenv.Write(t, "z.c", fmt.Appendf(nil, `#include "host.h"
		#ifndef HOST
		#include <zlib.h>
		int dyncode_entry(void) {
			static unsigned char in[] = %q, packed[100], out[sizeof in];
			uLongf packed_size = sizeof packed, size = sizeof out;
			CHECK(compress2(packed, &packed_size, in, sizeof in - 1, 9) == Z_OK);
			CHECK(uncompress(out, &size, packed, packed_size) == Z_OK);
			CHECK(crc32(0, out, size) == %du);
			return 0;
		}
		#else
		static _Alignas(16) char heap[1 << 20];
		static size_t used;
		static void *malloc(size_t n) { return heap + (used += (n + 15) & -16) - ((n + 15) & -16); }
		static void free(void *p) {}
		static void *resolve(uint64_t hash, void *cookie) { OFFER(malloc); OFFER(free); return 0; }
		int run(void *image) { return ((int (*)(resolver *, void *))image)(resolve, 0); }
		#endif`, content, crc32.ChecksumIEEE([]byte(content))))
	options := flat.Options{Target: linux, CompilerFlags: []string{"-Itestdata/cases"}}
	buildHost(t, linux, source).check(t, build(t, options, source, testenv.Library(t, "libz.a")))
}

func TestSignatureIsSpelledAsC(t *testing.T) {
	t.Parallel()
	for _, want := range []string{
		"void dyncode_entry(void)",
		"const char *const *dyncode_entry(struct s *restrict p, int (*rows)[3], void (*log)(const char *, ...), ...)",
		"int (*dyncode_entry(unsigned int n, _Complex double z))(int)",
	} {
		source := testenv.Write(t, "p.c", []byte("struct s;"+want+"{ __builtin_trap(); }"))
		if got := build(t, flat.Options{Target: linux}, source).Entry.Signature; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestHeaderKeepsNamesAsText(t *testing.T) {
	t.Parallel()
	source := testenv.Write(t, "p.c", []byte(`void f(void) __asm__("*/ int x; /*"); void dyncode_entry(void) { f(); }`))
	image := build(t, flat.Options{Target: linux}, source)
	program := filepath.Join(t.TempDir(), "dump")
	testenv.Run(t, "gcc", "-Wall", "-Werror", "-o", program, testenv.Write(t, "dump.c", append(image.Header("9 lives"),
		"#include <stdio.h>\nvoid x(void);\nint main(void) { fwrite(image_9_lives, sizeof image_9_lives, 1, stdout); }"...)))
	if testenv.Run(t, program) != string(image.Bytes) {
		t.Error("the header holds other bytes than the image")
	}
}

// FuzzObject damages an object, debug information included. Any answer but a panic will do.
func FuzzObject(f *testing.F) {
	testenv.Need(f, clang)
	for _, target := range []string{linux, "aarch64-apple-macos"} {
		source := testenv.Write(f, "p.c", []byte(`typedef struct { float f[2]; int b : 3; } s; enum e { E };
			void f(void), (*p)(void) = f; s dyncode_entry(s a, const char *b, enum e c, _Complex float d) { f(); return a; }`))
		compiled := must.Get(flat.Compile(flat.Options{Target: target, Compiler: clang}, source))
		r := rand.New(rand.NewPCG(1, 2))
		for changes := range 200 {
			damaged := bytes.Clone(compiled)
			for range changes % 4 {
				damaged[r.IntN(len(damaged))] = byte(r.Uint32())
			}
			f.Add(target, damaged)
		}
	}
	path := filepath.Join(f.TempDir(), "p.o")
	f.Fuzz(func(t *testing.T, target string, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if image, err := flat.Build(flat.Options{Target: target}, path); err == nil && uint64(len(image.Bytes)) != image.Size {
			t.Errorf("%d bytes, described as %d", len(image.Bytes), image.Size)
		}
	})
}
