package main

import (
	"path/filepath"

	"tenon/internal/testenv"
)

func init() { suites["cxx"] = benchCxx }

func benchCxx(b *bench) {
	// llvm-jitlink's timer leaves out the libraries that it opens, so tenon's does too.
	// It runs C++ only if that is built with -fPIC.
	object := b.compile("containers.o", "-c", "-fPIC", inRepository("bench/programs/containers.cc"))
	firstLoad := b.goProgram("./bench/firstload")
	t := medians(41,
		selfTimed("env", "LD_PRELOAD=libstdc++.so.6", firstLoad, "main", object),
		jitlink([]string{object}, "libstdc++.so.6"),
		selfTimed(firstLoad, "main", object))
	b.compare("first load: C++ object", t[0], "llvm-jitlink", t[1], 5)
	b.note("the same, with opening libstdc++", t[2])

	// The programs time their own work.
	sqlite := filepath.Join(testenv.LibDir, "libsqlite3.a")
	for name, files := range map[string][]string{
		"C++ containers": {object},
		"SQLite":         {b.compile("queries.o", "-c", inRepository("bench/programs/queries.c")), sqlite},
	} {
		linked := b.compile("linked", append(files, "-lstdc++", "-lm")...)
		t := medians(41, selfTimed(b.goProgram("./cmd/tenon"), append([]string{"run"}, files...)...), selfTimed(linked))
		b.compare("loaded code: "+name, t[0], "linked by gcc", t[1], 0.97)
	}
}
