package main

import (
	"fmt"
	"path/filepath"

	"tenon/flat"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func init() { suites["flat"] = benchFlat }

const flatTarget = "x86_64-linux-gnu"

func benchFlat(b *bench) {
	tenon := b.goProgram("./cmd/tenon")
	plugin := inRepository("examples/flat/plugin.c")
	b.flatFromObjects(tenon, "the example", plugin)
	for _, use := range [][3]string{{"libz.a", "zlib.h", "compress"}, {"libsqlite3.a", "sqlite3.h", "sqlite3_open"}} {
		source := b.write("uses.c", fmt.Appendf(nil, "#include <%s>\nvoid *dyncode_entry(void) { return %s; }", use[1], use[2]))
		b.flatFromObjects(tenon, use[0], source, filepath.Join(testenv.LibDir, use[0]))
	}
	synthetic := func(members int) trial {
		entry := b.compile(fmt.Sprint(members, ".o"), "-c", b.write("uses.c", fmt.Appendf(nil, "void %s(void); void dyncode_entry(void) { %[1]s(); }", fmt.Sprintf("synthetic_f%d_0", members-1))))
		archive := b.write(fmt.Sprint(members, ".a"), must.Get(testenv.SyntheticArchive(members, 50, 8)))
		return timed(func() { must.Get(flat.Build(flat.Options{Target: flatTarget}, entry, archive)) })
	}
	t := medians(9, synthetic(100), synthetic(1000))
	b.linear("Go API, 10 times 5,000 functions", t[0], t[1], 10)

	var long []byte
	for i := range 30 {
		long = fmt.Appendf(long, "int f%d(int *p, int n) { int sum = 0; while (n--) sum += p[n] %% %d ? printf(\"%%d\", n) : p[0]; return sum; }\n", i, i+2)
	}
	larger := b.write("larger.c", append(fmt.Appendf(nil, "#include %q\n", plugin), long...))
	for _, target := range []string{flatTarget, "aarch64-apple-macos", "x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc"} {
		for _, source := range []string{plugin, larger} {
			t := medians(15, wall(tenon, "flat", "--cc", "clang-19", "--target", target, "-o", b.path("flat.bin"), source),
				wall("clang-19", "--target="+target, "-c", "-O2", "-ffreestanding", "-o", b.path("alone.o"), source))
			b.compare(filepath.Base(source)+", "+target, t[0], "clang -c alone", t[1], 0)
		}
	}
	b.flatCall(tenon)
}

// flatFromObjects gives the peers less to do: they leave the imports at address 0.
func (b *bench) flatFromObjects(tenon, name, source string, archives ...string) {
	run(tenon, "flat", "--target", flatTarget, "-c", "-o", b.path("plugin.o"), source)
	inputs := append([]string{b.path("plugin.o")}, archives...)
	lld := wall("ld.lld-19", append([]string{"-e", "dyncode_entry", "--unresolved-symbols=ignore-all", "-o", b.path("flat.elf")}, inputs...)...)
	objcopy := wall("objcopy", "-O", "binary", b.path("flat.elf"), b.path("peer.bin"))
	t := medians(21, wall(tenon, append([]string{"flat", "--target", flatTarget, "-o", b.path("flat.bin")}, inputs...)...),
		timed(func() { lld(); objcopy() }),
		timed(func() { must.Get(flat.Build(flat.Options{Target: flatTarget}, inputs...)) }))
	b.compare("from objects, "+name, t[0], "ld.lld and objcopy", t[1], 2)
	b.note("flat.Build, "+name, t[2])
}

// flatCall times one loop in an image, and in a program, where each call is one
// indirect jump through the PLT.
func (b *bench) flatCall(tenon string) {
	source := inRepository("bench/peers/flat_call.c")
	run(tenon, "flat", "--target", flatTarget, "-DPLUGIN", "-c", "-o", b.path("loop.o"), source)
	run(tenon, "flat", "--target", flatTarget, "-o", b.path("loop.bin"), "--header", b.path("loop.h"), b.path("loop.o"))
	library := b.compile("libsteps.so", "-shared", "-fPIC", "-DLIBRARY", inRepository("bench/peers/plt_call.c"))
	t := medians(41, selfTimed(b.compile("image-host", "-DIMAGE", "-I", b.dir, source, library)), selfTimed(b.compile("plt-host", source, b.path("loop.o"), library)))
	b.compare("1,000 calls to imports", t[0], "through the PLT", t[1], 0.9)
}
