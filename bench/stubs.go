package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/stubs"
)

func init() { suites["stubs"] = benchStubs }

func benchStubs(b *bench) {
	tenon, archive := b.goProgram("./cmd/tenon"), b.path("stubs.a")
	llvm := filepath.Join(testenv.LibDir, "libLLVM.so.19.1")
	for _, name := range []string{"libz.so", "libsqlite3.so", "libcrypto.so", "libstdc++.so.6", "libLLVM.so.19.1"} {
		library := filepath.Join(testenv.LibDir, name)
		jumps, count := b.bareJumps(library)
		t := medians(15, fresh(archive, wall(tenon, "stubs", "-o", archive, library)), fresh(b.path("jumps.o"), wall("as", "-o", b.path("jumps.o"), jumps)))
		target := 0.0
		if library == llvm {
			target = 1
		}
		b.compare(fmt.Sprintf("%s, %d functions", name, count), t[0], "GNU as, bare jumps", t[1], target)
	}
	t := medians(15, wall(tenon, "stubs", "-o", archive, llvm), wall("as", "-o", b.path("jumps.o"), b.path("jumps.s")))
	b.compare("libLLVM, replacing the output", t[0], "GNU as, bare jumps", t[1], 1)
	peak, _ := b.peakMemory(tenon, "stubs", "-o", archive, llvm)
	b.limit("peak memory, libLLVM", peak, 100, "MB")

	throughGo := func(input string) trial {
		return timed(func() { must.Get(must.Get(must.Get(stubs.Read(input)).Build(stubs.Options{})).WriteTo(io.Discard)) })
	}
	b.note("Go API, libLLVM, to no file", medians(15, throughGo(llvm))[0])
	t = medians(7, throughGo(b.syntheticSpec(41604)), throughGo(b.syntheticSpec(416040)))
	b.linear("a spec 10 times libLLVM's size", t[0], t[1], 10)

	t = medians(7, throughGo(b.syntheticDef(41604)), throughGo(b.syntheticDef(416040)))
	b.note("Go API, a .def of libLLVM's size", t[0])
	b.linear("a .def 10 times libLLVM's size", t[0], t[1], 10)

	b.shims(tenon)
	b.boundCall(tenon)
}

// shims times the archive with its version script, and then the link that a shim needs.
func (b *bench) shims(tenon string) {
	archive, script := b.path("shim.a"), b.path("shim.map")
	for _, name := range []string{"libz.so", "libcrypto.so", "libLLVM.so.19.1"} {
		library := filepath.Join(testenv.LibDir, name)
		jumps, _ := b.bareJumps(library)
		t := medians(7,
			fresh(archive, wall(tenon, "stubs", "-o", archive, "--export", "--version-script", script, library)),
			fresh(b.path("jumps.o"), wall("as", "-o", b.path("jumps.o"), jumps)))
		b.compare(name+", --export", t[0], "GNU as, bare jumps", t[1], 0)
		link := wall("gcc", "-shared", "-o", b.path("shim.so"), "-Wl,--version-script="+script,
			"-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
		b.note(name+", GNU ld linking the shim", medians(3, link)[0])
	}
}

// fresh removes a trial's output beforehand, off the clock.
func fresh(output string, t trial) trial {
	return func() time.Duration {
		must.Do(os.RemoveAll(output))
		return t()
	}
}

// bareJumps writes the least that an assembler could be asked to do for a library.
func (b *bench) bareJumps(library string) (path string, count int) {
	var source []byte
	for line := range strings.Lines(run("nm", "-D", "--defined-only", library)) {
		fields := strings.Fields(line)
		if name, _, _ := strings.Cut(fields[2], "@@"); strings.Contains("TWi", fields[1]) && !strings.Contains(name, "@") {
			source = fmt.Appendf(source, ".globl %s\n%[1]s: jmp *slots+%d(%%rip)\n", name, 8*count)
			count++
		}
	}
	return b.write("jumps.s", source), count
}

func (b *bench) syntheticSpec(functions int) string {
	source := []byte("Module(lib)\n")
	for i := range functions {
		source = fmt.Appendf(source, "Function(lib, f%0*d, V1)\n", 20+i%110, i)
	}
	return b.write(fmt.Sprintf("%d.stubs", functions), source)
}

func (b *bench) syntheticDef(functions int) string {
	source := []byte("LIBRARY lib.so\nEXPORTS\n")
	for i := range functions {
		source = fmt.Appendf(source, "    f%0*d @%d\n", 20+i%110, i, i+1)
	}
	return b.write(fmt.Sprintf("%d.def", functions), source)
}

// boundCall times one object, linked both ways.
func (b *bench) boundCall(tenon string) {
	source := inRepository("bench/peers/plt_call.c")
	library := b.compile("libcallee.so", "-shared", "-fPIC", "-DLIBRARY", source)
	caller := b.compile("caller.o", "-c", source)
	run(tenon, "stubs", "-o", b.path("callee.a"), library)
	lazy := b.compile("lazy", caller, b.path("callee.a"), "-Wl,-rpath,"+b.dir)
	direct := b.compile("direct", caller, library)
	t := medians(41, selfTimed(lazy), selfTimed(direct))
	// Both are a call and an indirect jump, so the ratio is 1 within the noise of 2%.
	b.compare("1,000 bound calls", t[0], "through the PLT", t[1], 0.98)
}
