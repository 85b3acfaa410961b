package main

func init() { suites["startup"] = benchStartup }

func benchStartup(b *bench) {
	t := medians(301, wall(b.goProgram("./cmd/tenon"), "--version"), wall(b.goProgram("./bench/empty")), wall(b.goProgram("./bench/empty/libc")))
	b.note("an empty Go program", t[1])
	b.note("linking it to the C library adds", t[2]-t[1])
	b.note("tenon --version, beyond the empty program", t[0]-t[1])
}
