package main

import (
	"path/filepath"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func init() { suites["commands"] = benchCommands }

// benchCommands times whole processes, start-up included.
func benchCommands(b *bench) {
	command := b.goProgram("./cmd/tenon")
	for _, name := range []string{"libz.a", "libsqlite3.a", "libcrypto.a"} {
		files := b.wholeArchive(name)
		t := medians(21,
			wall(command, append([]string{"run"}, files...)...),
			wall("sh", append([]string{"-c", `gcc -B/usr/lib/llvm-19/bin -fuse-ld=lld -o "$0" "$@" -lm && "$0"`, b.path("linked")}, files...)...))
		b.compare("tenon run: "+name, t[0], "link with lld, and run", t[1], 3)
	}
	for _, name := range []string{"libz.a", "libcrypto.a", "libLLVM-19.so"} {
		path := filepath.Join(testenv.LibDir, name)
		nm := []string{"-gC", "--target=elf64-x86-64", path} // or it would load every linker plugin
		if filepath.Ext(name) == ".so" {
			nm[0] = "-DC"
		}
		t := medians(11, wall(command, "inspect", path), wall("nm", nm...), timed(func() { must.Get(tenon.Inspect(tenon.File(path))) }))
		b.compare("tenon inspect: "+name, t[0], "GNU nm", t[1], 1)
		b.note("tenon.Inspect: "+name, t[2])
	}
}
