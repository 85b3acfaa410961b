package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tenon"
	"tenon/flat"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func init() { suites["boards"] = benchBoards }

// benchBoards makes the same raw image with tenon, and with a linker followed by objcopy.
func benchBoards(b *bench) {
	zlib := append(testenv.Zlib(fatal{}), inRepository("test/boards/testdata/zlib.c"))
	for _, board := range []testenv.Board{testenv.CortexM4F, testenv.RV32} {
		for _, input := range []struct {
			name    string
			objects []string
		}{
			{"a small plugin", b.compileFor(board, inRepository("examples/firmware/average.c"))},
			{"zlib", b.compileFor(board, zlib...)},
			{"5,000 generated functions", b.compileFor(board, b.generatedSources()...)},
			{"libgcc.a", b.allOfLibgcc(board)},
		} {
			b.linkForBoard(board, input.name, input.objects)
			if input.name != "libgcc.a" { // which is not position-independent
				b.flatForBoard(board, input.name, input.objects)
			}
		}
	}
}

// generatedSources returns 50 files, whose functions call those of the one before.
func (b *bench) generatedSources() (paths []string) {
	const files, functions = 50, 100
	for file := range files {
		source := fmt.Appendf(nil, "int host(const char *), counts%d[%d];\n", file, functions)
		for f := range functions {
			callee := fmt.Sprintf("f%d_%d", (file+files-1)%files, f*7%functions)
			source = fmt.Appendf(source, "int %s(int); int f%d_%d(int n) { return n ? %[1]s(n - 1) + "+
				"%[1]s(counts%[2]d[%[3]d]++) : host(\"%[1]s\"); }\n", callee, file, f)
		}
		if file == 0 {
			source = append(source, "int main(void) { return f0_0(3); }"...)
		}
		paths = append(paths, b.write(fmt.Sprintf("generated%d.c", file), source))
	}
	return paths
}

// fatal stops the run where a test would be skipped.
type fatal struct{}

func (fatal) Skip(why ...any)  { log.Panic(why...) }
func (fatal) Fatal(why ...any) { log.Panic(why...) }

// compileFor compiles once for the whole of make bench.
func (b *bench) compileFor(board testenv.Board, sources ...string) (objects []string) {
	flags := []string{"-w", "-DZ_SOLO", "-Ddyncode_entry=main", "-I" + filepath.Dir(sources[0])}
	for _, source := range sources {
		object := filepath.Join(b.programs, board.ID+"-"+filepath.Base(source)+".o")
		if _, err := os.Stat(object); err != nil {
			options := flat.Options{Target: board.Target, Compiler: "clang-19", CompilerFlags: flags}
			must.Do(os.WriteFile(object, must.Get(flat.Compile(options, source)), 0o644))
		}
		objects = append(objects, object)
	}
	return objects
}

func runGCC(board testenv.Board, args ...string) string {
	words := strings.Fields(board.GCC)
	return strings.TrimSpace(run(words[0], append(words[1:], args...)...))
}

// allOfLibgcc returns the library, after an object that needs every function of it.
func (b *bench) allOfLibgcc(board testenv.Board) []string {
	library := runGCC(board, "-print-libgcc-file-name")
	source := []byte(".globl main\nmain:\n.data\n")
	for line := range strings.Lines(run(binutil(board, "nm"), "-g", "--defined-only", library)) {
		if words := strings.Fields(line); len(words) == 3 && words[1] == "T" {
			source = fmt.Appendf(source, ".word %s\n", words[2])
		}
	}
	runGCC(board, "-c", "-o", b.path("all.o"), b.write("all.s", source))
	return []string{b.path("all.o"), library}
}

func binutil(board testenv.Board, name string) string {
	return strings.TrimSuffix(strings.Fields(board.GCC)[0], "gcc") + name
}

// besideLinkers compares a command with the faster of GNU ld and lld, each with GNU objcopy,
// which starts sooner than LLVM's. Neither is asked to shorten code, since tenon does not.
func (b *bench) besideLinkers(name string, board testenv.Board, ours, api trial, args ...string) {
	args = append(args, "--no-relax", "-e", "main", "-o", b.path("peer.elf"))
	objcopy := wall(binutil(board, "objcopy"), "-O", "binary", b.path("peer.elf"), b.path("peer.bin"))
	gnu := wall(binutil(board, "ld"), args...)
	lld := wall("ld.lld-19", args...)
	if board == testenv.RV32 {
		gnu = wall(binutil(board, "ld"), append(args, "-m", "elf32lriscv")...)
	}
	t := medians(31, ours, timed(func() { gnu(); objcopy() }), timed(func() { lld(); objcopy() }), api)
	b.compare("tenon "+name, t[0], "GNU ld and objcopy", t[1], 2)
	b.compare("tenon "+name, t[0], "lld and objcopy", t[2], 2)
	b.note("Go API, "+name, t[3])
}

func (b *bench) linkForBoard(board testenv.Board, name string, objects []string) {
	// The host has whatever the objects need, 16 MiB away.
	l := must.Get(tenon.New(tenon.WithMemory(tenon.Memory{Base: 0x1000000})))
	must.Get(l.LoadWith(tenon.LoadOptions{AllowPending: true}, files(objects)...))
	var source []byte
	first := map[testenv.Board]int{testenv.CortexM4F: 0x1001, testenv.RV32: 0x1000}[board]
	for i, p := range l.Pending() {
		if !p.Weak {
			source = fmt.Appendf(source, ".globl %s\n.type %[1]s, %%function\n%[1]s = %#x\n", p.Name, first+16*i)
		}
	}
	runGCC(board, "-c", "-o", b.path("host.o"), b.write("host.s", source))
	runGCC(board, "-nostdlib", "-Wl,-e,0", "-o", b.path("host"), b.path("host.o"))

	args := []string{"link", "--base", "0x1000000", "--symbols", b.path("host"), "-o", b.path("ours.bin")}
	api := timed(func() {
		hosts := []*tenon.Host{must.Get(tenon.ReadHost(tenon.File(b.path("host"))))}
		l := must.Get(tenon.New(tenon.WithMemory(tenon.Memory{Base: 0x1000000, Hosts: hosts})))
		must.Get(l.Load(objects...))
		must.Get(l.Image(false))
	})
	ours := wall(b.goProgram("./cmd/tenon"), append(args, objects...)...)
	b.besideLinkers("link: "+name+", "+board.ID, board, ours, api,
		slices.Concat([]string{"-N", "-Ttext=0x1000000", b.path("host.o")}, objects)...)
}

func files(paths []string) (sources []tenon.Source) {
	for _, path := range paths {
		sources = append(sources, tenon.File(path))
	}
	return sources
}

// flatForBoard gives the peers less to do: they leave the imports and the helpers at address 0.
func (b *bench) flatForBoard(board testenv.Board, name string, objects []string) {
	args := []string{"flat", "--target", board.Target, "-o", b.path("ours.bin")}
	api := timed(func() { must.Get(flat.Build(flat.Options{Target: board.Target}, objects...)) })
	ours := wall(b.goProgram("./cmd/tenon"), append(args, objects...)...)
	b.besideLinkers("flat: "+name+", "+board.ID, board, ours, api,
		append([]string{"-N", "-Ttext=0", "--unresolved-symbols=ignore-all"}, objects...)...)
}
