package main

import (
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func init() { suites["load"] = benchLoad }

const loadRounds = 101

func benchLoad(b *bench) {
	firstLoad := b.goProgram("./bench/firstload")
	tcc := b.compile("tcc_load", inRepository("bench/peers/tcc_load.c"), "-Wl,--as-needed", "-ltcc")

	tiny := b.compile("tiny.o", "-c", b.write("tiny.c", []byte("int puts(const char *); int main(void) { return puts(\"hi\"); }")))
	b.besideTCC("one tiny object", []string{firstLoad}, []string{tcc}, []string{tiny}, 2)

	sqlite := b.wholeArchive("libsqlite3.a")
	b.besideTCC("libsqlite3.a", []string{firstLoad}, []string{"env", "NEEDS_LIBM=1", tcc}, sqlite, 3)
	args := append([]string{"main"}, sqlite...)
	// A pair of its own, since whatever runs after llvm-jitlink finds the processor's caches cold.
	t := medians(loadRounds, selfTimed(firstLoad, args...), jitlink(sqlite, "libm.so.6"))
	b.compare("first load: libsqlite3.a", t[0], "llvm-jitlink", t[1], 10)
	heap := must.Get(strconv.ParseFloat(strings.Fields(run(firstLoad, args...))[1], 64))
	b.limit("heap allocated, libsqlite3.a", heap/1e6, 2, "MB")

	for _, name := range []string{"libz.a", "libzstd.a", "libexpat.a", "liblzma.a", "libyaml.a", "libpcre2-8.a"} {
		b.besideTCC(name, []string{firstLoad}, []string{tcc}, b.wholeArchive(name), 2)
	}
	b.note("first load: libcrypto.a", medians(21, selfTimed(firstLoad, "SHA256", filepath.Join(testenv.LibDir, "libcrypto.a")))[0])

	// libcrypto.a has about 900 members, 8,000 symbols and 100,000 relocations.
	var trials []trial
	for _, scale := range []int{1, 10} {
		archive := b.write(fmt.Sprintf("scale%d.a", scale), must.Get(testenv.SyntheticArchive(900*scale, 9, 13)))
		root := b.compile(fmt.Sprintf("scale%d.o", scale), "-c", b.write("root.c",
			fmt.Appendf(nil, "void synthetic_f%d_0(void); void *main_ref = synthetic_f%[1]d_0; int main(void) {}", 900*scale-1)))
		trials = append(trials, selfTimed(firstLoad, "main", root, archive))
	}
	t = medians(21, trials...)
	b.linear("load, 10 times libcrypto.a's size", t[0], t[1], 10)
}

// besideTCC compares two commands' first loads of some files, on every core and on one.
func (b *bench) besideTCC(name string, ours, theirs, files []string, target float64) {
	for _, cores := range []struct {
		label  string
		prefix []string
	}{{"", nil}, {", on one core", []string{"taskset", "--cpu-list", "0"}}} {
		loadWith := func(command []string) trial {
			line := slices.Concat(cores.prefix, command, []string{"main"}, files)
			return selfTimed(line[0], line[1:]...)
		}
		t := medians(loadRounds, loadWith(ours), loadWith(theirs))
		b.compare("first load: "+name+cores.label, t[0], "libtcc", t[1], target)
	}
}

// linear checks that scale times the work takes about scale times as long.
func (b *bench) linear(name string, small, large time.Duration, scale float64) {
	b.note(name, large)
	b.limit(name+", beside the smaller", float64(large)/float64(small), 1.3*scale, "times")
}

// wholeArchive returns one of Debian's archives after an object that needs all its
// exports, since the peers take only the members that are needed.
func (b *bench) wholeArchive(name string) []string {
	archive := filepath.Join(testenv.LibDir, name)
	source := []byte(".section .note.GNU-stack\n.text\n.globl main\nmain: lea all(%rip), %rax\nxor %eax, %eax\nret\n.data\nall:\n")
	for _, offer := range must.Get(tenon.Inspect(tenon.File(archive))).Offers {
		source = fmt.Appendf(source, ".quad %s\n", offer.Name)
	}
	return []string{b.compile(name+".o", "-c", b.write(name+".s", source)), archive}
}

var jitlinkTotal = regexp.MustCompile(`\(([0-9.]+) wall clock\)`)

// jitlink is a trial of llvm-jitlink by its own timer, which leaves out its start-up
// and the opening of libraries.
func jitlink(files []string, libraries ...string) trial {
	args := []string{"-show-times", "-noexec"}
	for _, name := range libraries {
		args = append(args, "-preload", filepath.Join(testenv.LibDir, name))
	}
	return func() time.Duration {
		outcome := must.Get(testenv.Observe(exec.Command("llvm-jitlink-19", append(args, files...)...)))
		total := jitlinkTotal.FindStringSubmatch(outcome.Stdout + outcome.Stderr)
		if outcome.Status != testenv.Success || total == nil {
			log.Panicf("llvm-jitlink %v: %s", files, outcome.Stderr)
		}
		return must.Get(time.ParseDuration(total[1] + "s"))
	}
}
