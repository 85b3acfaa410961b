package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ebitengine/purego"

	"tenon"
	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func init() {
	suites["modules"] = benchModules
	suites["link"] = benchLink
}

func benchModules(b *bench) {
	firstLoad := b.goProgram("./bench/firstload")
	dlopen := b.compile("dlopen_load", inRepository("bench/peers/dlopen_load.c"))
	for _, library := range [][2]string{{"libz.so.1", "inflate"}, {"libsqlite3.so.0", "sqlite3_open"}, {"libpcre2-8.so.0", "pcre2_compile_8"}, {"libzstd.so.1", "ZSTD_compress"}} {
		// Tenon would leave a file in the system's folders to dlopen.
		copied := b.write(library[0], must.Get(os.ReadFile(filepath.Join(testenv.LibDir, library[0]))))
		args := []string{library[1], copied}
		t := medians(loadRounds, selfTimed(firstLoad, args...), selfTimed(dlopen, args...))
		b.compare("first load: "+library[0], t[0], "dlopen in a C program", t[1], 0)
		t = medians(loadRounds, loadShared(args[1], args[0]), dlopenShared(args[1], args[0]))
		b.compare("load: "+library[0], t[0], "dlopen(RTLD_NOW)", t[1], 1/1.5)
	}

	// Each module calls the one before it.
	chain := syntheticModules(1000, 9, 3)
	loadChain := func(n int) trial {
		return withLoader(func(l *tenon.Loader) {
			for _, s := range chain[:n] {
				must.Get(l.LoadSources(s))
			}
		})
	}
	t := medians(11, loadChain(100), loadChain(1000))
	b.linear("load 1,000 modules, against 100", t[0], t[1], 10)

	t = medians(11, supplyPending(10_000), supplyPending(100_000))
	b.linear("supply 100,000 pending, against 10,000", t[0], t[1], 10)
}

func syntheticModules(count, functions, calls int) (modules []tenon.Source) {
	archive := must.Get(testenv.SyntheticArchive(count, functions, calls))
	for m, err := range must.Get(object.ParseArchive("synthetic.a", archive)).Members() {
		modules = append(modules, tenon.Bytes(m.Name, must.Get(m.Data, err)))
	}
	return modules
}

func loadShared(path, symbol string) trial {
	return withLoader(func(l *tenon.Loader) { must.Get(must.Get(l.Load(path)).Func(symbol)) })
}

// dlopenShared needs a library that dlclose really unloads.
func dlopenShared(path, symbol string) trial {
	return func() time.Duration {
		start := time.Now()
		handle := must.Get(purego.Dlopen(path, purego.RTLD_NOW))
		must.Get(purego.Dlsym(handle, symbol))
		defer func() { must.Do(purego.Dlclose(handle)) }()
		return time.Since(start)
	}
}

func withLoader(work func(*tenon.Loader)) trial {
	return func() time.Duration {
		l := must.Get(tenon.New())
		defer l.Close()
		return timed(func() { work(l) })()
	}
}

// supplyPending loads a module that calls n functions, and then one that has them.
func supplyPending(n int) trial {
	members := syntheticModules(2, n, 1)
	return withLoader(func(l *tenon.Loader) {
		must.Get(l.LoadWith(tenon.LoadOptions{AllowPending: true}, members[1]))
		must.Get(l.LoadSources(members[0]))
		if len(l.Pending()) > 0 {
			panic(fmt.Sprint("still pending: ", l.Pending()[0]))
		}
	})
}

// benchLink gives each linker the same host symbols and all of an archive.
func benchLink(b *bench) {
	for _, input := range []struct {
		name   string
		target float64 // only for a large input, where starting the process is a small part
	}{{"libsqlite3.a", 0}, {"libcrypto.a", 2}} {
		archive := filepath.Join(testenv.LibDir, input.name)
		var source []byte
		for i, need := range must.Get(tenon.Inspect(tenon.File(archive))).Needs {
			source = fmt.Appendf(source, ".globl %s\n%[1]s = %#x\n", need.Name, 0x400000+16*i)
		}
		// Not every linker has --just-symbols, so the addresses are an object's absolute symbols.
		addresses := b.compile("host.o", "-c", "-Wa,--noexecstack", b.write("host.s", source))
		host := b.compile("host", "-nostdlib", "-static", "-Wl,-e,0", addresses)
		args := []string{"-e", "0", "-Ttext=0x800000", "-o", b.path("theirs"), addresses, "--whole-archive", archive}
		t := medians(21,
			wall(b.goProgram("./cmd/tenon"), "link", "--base", "0x800000", "--symbols", host,
				"--format", "elf", "-o", b.path("ours"), archive),
			wall("ld.bfd", args...),
			wall("ld.lld-19", args...),
			wall("mold", append(args, "--no-fork")...)) // or its child would finish on the next one's time
		b.compare("tenon link: "+input.name, t[0], "GNU ld", t[1], input.target)
		b.compare("tenon link: "+input.name, t[0], "lld", t[2], 0)
		b.compare("tenon link: "+input.name, t[0], "mold", t[3], 0)
	}
}
