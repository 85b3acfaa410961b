package main

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func init() { suites["bind"] = benchBind }

// bindPeers is a copy of the module bench/bindpeers, in which each program is built once.
type bindPeers struct {
	*bench
	module string
}

var (
	peers     bindPeers
	peersOnce sync.Once
)

func benchBind(b *bench) {
	peersOnce.Do(func() {
		peers = bindPeers{b, filepath.Join(b.programs, "bindpeers")}
		peers.buildPairs()
		peers.buildDrivers()
	})
	peers.timeStarts()
	peers.timeCalls()
	peers.timeDrivers()
}

func (p bindPeers) at(names ...string) string {
	return filepath.Join(p.module, filepath.Join(names...))
}

func (p bindPeers) build(cgo, folder, output string, flags ...string) {
	args := []string{"CGO_ENABLED=" + cgo, "go", "build", "-C", p.at(folder), "-mod=mod", "-o", p.at(output)}
	run("env", slices.Concat(args, flags, []string{"-trimpath"})...)
}

func (p bindPeers) bind(dir string, args ...string) {
	run(p.goProgram("./cmd/tenon"), append([]string{"bind", "-o", dir}, args...)...)
}

func (p bindPeers) buildPairs() {
	must.Do(testenv.CopyModule("bench/bindpeers", p.module))
	must.Do(testenv.CopyModule("examples/sqldriver", p.at("driver")))
	run("go", "mod", "edit", "-replace=sqldriver=./driver", p.at("go.mod"))
	run("rustc", "-O", "--edition=2021", "--crate-type=staticlib", "-o", p.at("rust/libwords.a"), p.at("rust/words.rs"))
	for folder, args := range map[string][]string{
		"sqlite": {"--static", "sqlite3.h", "-lsqlite3"},
		"xml":    {"--static", "--pkg-config=libxml-2.0", "libxml/parser.h"},
		"rust":   {p.at("rust/words.h"), p.at("rust/libwords.a")},
		"call":   {"--short=short", p.at("call/add.h")},
	} {
		p.build("1", folder, folder+".cgo")
		p.bind(p.at(folder), args...)
		p.build("0", folder, folder+".tenon")
	}
}

// buildDrivers gives tenon the very source that mattn's driver has, with the same options.
func (p bindPeers) buildDrivers() {
	p.build("1", "queries", "mattn", "-tags=mattn")
	mattn := strings.TrimSpace(run("go", "list", "-C", p.module, "-m", "-f={{.Dir}}", "github.com/mattn/go-sqlite3"))
	args := []string{"--short=^sqlite3_(bind|column|result|changes|last_insert|stmt_status)"}
	args = append(args, "--short=^(cell|row)_read")
	for line := range strings.Lines(string(must.Get(os.ReadFile(filepath.Join(mattn, "sqlite3.go"))))) {
		if definition, ok := strings.CutPrefix(strings.TrimSpace(line), "#cgo CFLAGS: -D"); ok {
			args = append(args, "-D"+definition)
		}
	}
	source := filepath.Join(mattn, "sqlite3-binding")
	p.bind(p.at("driver/internal/sqlite"), append(args, source+".h", p.at("driver/rows.h"), source+".c")...)
	for _, driver := range []string{"tenon", "modernc", "ncruces"} {
		p.build("0", "queries", driver, "-tags="+driver)
	}
	for _, driver := range []string{"tenon", "mattn", "modernc", "ncruces"} {
		log.Printf("%s has SQLite 3.%s", driver, answer(p.at(driver), "version"))
	}
}

// answer returns what a program that times itself prints after its time.
func answer(program string, args ...string) string { return strings.Fields(run(program, args...))[1] }

func (p bindPeers) timeStarts() {
	size := func(path string) float64 { return float64(must.Get(os.Stat(path)).Size()) / 1e6 }
	for _, pair := range [][2]string{{"sqlite", "SQLite"}, {"rust", "a Rust library"}, {"xml", "libxml2 and ICU"}} {
		ours := p.at(pair[0] + ".tenon")
		theirs := p.at(pair[0] + ".cgo")
		name := pair[1]
		t := medians(201, wall(ours), wall(theirs))
		p.compare("start to first result: "+name, t[0], "cgo", t[1], 1/1.5)
		ourPeak, ourResult := p.peakMemory(ours)
		theirPeak, theirResult := p.peakMemory(theirs)
		if ourResult != theirResult {
			log.Panicf("%s prints %q, and with cgo %q", name, ourResult, theirResult)
		}
		p.limit("resident memory beside cgo's: "+name, ourPeak/theirPeak, 1.5, "times")
		p.limit("binary size beyond cgo's: "+name, size(ours)-size(theirs), 1.5, "MB")
	}
	tcc := p.compile("tcc_load", inRepository("bench/peers/tcc_load.c"), "-Wl,--as-needed", "-ltcc")
	args := append([]string{"NEEDS_LIBM=1", tcc, "main"}, p.wholeArchive("libsqlite3.a")...)
	t := medians(loadRounds, selfTimed(p.at("sqlite.tenon"), "load"), selfTimed("env", args...))
	p.compare("first load: SQLite's image", t[0], "libtcc", t[1], 10)
}

func (p bindPeers) timeCalls() {
	const calls = 1_000_000
	ours, theirs := p.at("call.tenon"), p.at("call.cgo")
	t := medians(21, selfTimed(ours), selfTimed(ours, "short"), selfTimed(theirs))
	// A thousand, since a duration has no fractions of a nanosecond.
	each := func(d time.Duration) time.Duration { return d / (calls / 1000) }
	p.compare("1,000 generated calls", each(t[0]), "cgo", each(t[2]), 0)
	p.compare("1,000 generated short calls", each(t[1]), "cgo", each(t[2]), 3)
}

func (p bindPeers) timeDrivers() {
	drivers := []string{"tenon", "mattn", "modernc", "ncruces"}
	for _, job := range []string{"inserts", "scan", "point queries", "aggregate", "user function"} {
		var trials []trial
		for _, driver := range drivers {
			if ours, theirs := answer(p.at("tenon"), job), answer(p.at(driver), job); ours != theirs {
				log.Panicf("%s: tenon gives %s, and %s gives %s", job, ours, driver, theirs)
			}
			trials = append(trials, selfTimed(p.at(driver), job))
		}
		t := medians(15, trials...)
		for i, driver := range drivers[1:] {
			target := 1.0
			if job == "scan" && driver == "mattn" {
				target = 1.5
			} else if job == "user function" && driver != "mattn" {
				target = 0
			}
			p.compare("database/sql: "+job, t[0], driver, t[i+1], target)
		}
	}
}
