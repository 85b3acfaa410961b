package main

import (
	"cmp"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// A trial does something once and says how long it took.
type trial func() time.Duration

// medians runs the trials in turn, so that a busy moment slows them all, after one
// round to warm the caches.
func medians(rounds int, trials ...trial) []time.Duration {
	samples := make([][]time.Duration, len(trials))
	for range rounds + 1 {
		for i, t := range trials {
			samples[i] = append(samples[i], t())
		}
	}
	middles := make([]time.Duration, len(trials))
	for i, s := range samples {
		middles[i] = median(s[1:])
	}
	return middles
}

// median takes the lower of two middles.
func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}

// timed is a trial of a function in this process.
func timed(f func()) trial {
	return func() time.Duration {
		start := time.Now()
		f()
		return time.Since(start)
	}
}

// wall is a trial of a whole process, which must succeed. Its output is dropped.
func wall(program string, args ...string) trial {
	return timed(func() {
		if err := exec.Command(program, args...).Run(); err != nil {
			log.Panicf("%s %v: %v", program, args, err)
		}
	})
}

// selfTimed is a trial of a process that prints its own time, in nanoseconds.
func selfTimed(program string, args ...string) trial {
	return func() time.Duration {
		return time.Duration(must.Get(strconv.ParseInt(strings.Fields(run(program, args...))[0], 10, 64)))
	}
}

// peakMemory returns the most megabytes that a program held, and its output. A child's
// peak starts at that of its parent, so a small program is put between.
func (b *bench) peakMemory(program string, args ...string) (float64, string) {
	out := run("time", append([]string{"-f", "%M", "-o", b.path("peak"), program}, args...)...)
	kibibytes := must.Get(strconv.ParseFloat(strings.TrimSpace(string(must.Get(os.ReadFile(b.path("peak"))))), 64))
	return kibibytes * 1024 / 1e6, out
}

// run returns the output of a program, which must succeed.
func run(program string, args ...string) string {
	outcome := must.Get(testenv.Observe(exec.Command(program, args...)))
	if outcome.Status != testenv.Success {
		log.Panicf("%s %v: %s\n%s", program, args, outcome.Status, outcome.Stderr)
	}
	return outcome.Stdout
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// write puts a file in the scratch folder and returns its path.
func (b *bench) write(name string, content []byte) string {
	must.Do(os.WriteFile(b.path(name), content, 0o644))
	return b.path(name)
}

// goProgram builds one of the repository's programs, once, and returns its path.
func (b *bench) goProgram(pkg string) string {
	path := filepath.Join(b.programs, filepath.Base(pkg))
	if _, err := os.Stat(path); err != nil {
		must.Do(testenv.Build(pkg, runtime.GOARCH, path))
	}
	return path
}

// compile runs gcc and returns the path of its output.
func (b *bench) compile(output string, args ...string) string {
	run("gcc", append([]string{"-O2", "-o", b.path(output)}, args...)...)
	return b.path(output)
}

// inRepository returns the path of one of the repository's files.
func inRepository(name string) string { return filepath.Join(testenv.Root(), name) }
