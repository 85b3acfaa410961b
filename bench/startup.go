package main

func init() { suites["startup"] = benchStartup }

func benchStartup(b *bench) {
	t := medians(301, wall(b.goProgram("./cmd/tenon"), "--version"), wall(b.goProgram("./bench/empty")), wall(b.goProgram("./bench/empty/libc")))
	b.note("an empty Go program", t[1])
	b.note("linking it to the C library adds", t[2]-t[1])
	b.limit("tenon --version, beyond the empty program", float64((t[0]-t[1]).Microseconds())/1000, 1.5, "ms")
}
