//go:build linux && amd64

package main

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tenon/internal/testenv"
)

var every = flag.Int("every", 31, "run every `n`th program of GCC's test suite")

func TestGCCSuite(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "gcc", "g++")
	dir := filepath.Join(testenv.GCCSource(t), "gcc/testsuite")
	var programs []string
	for _, suite := range testenv.GCCSuites {
		sources, _ := filepath.Glob(filepath.Join(dir, suite, "*.[cC]"))
		programs = append(programs, slices.DeleteFunc(sources, func(path string) bool {
			return strings.HasSuffix(path, ".C") && !strings.Contains(string(testenv.Read(t, path)), "dg-do run")
		})...)
	}
	driver := func(source string) string { return map[string]string{".c": "gcc", ".C": "g++"}[filepath.Ext(source)] }
	for _, level := range []string{"-O0", "-O2"} {
		runGCCTests(t, programs, 0, *every, gccWay{
			compiler: func(source string) string { return driver(source) + " " + level },
			commands: func(source string, objects []string) (theirs, ours [][]string) {
				link := slices.Concat([]string{driver(source), "-o", "linked"}, objects, []string{"-lm"})
				return [][]string{link, {"./linked"}}, [][]string{append([]string{binary, "run"}, objects...)}
			},
		})
	}
}

// The programs get only what a compiler may call by itself, and a way to end.
func TestGCCSuiteOnBoards(t *testing.T) {
	t.Parallel()
	programs, _ := filepath.Glob(filepath.Join(testenv.GCCSource(t), "gcc/testsuite/gcc.c-torture/execute/*.c"))
	bare := string(testenv.Read(t, "testdata/bare.c"))
	ways := []struct {
		testenv.Board
		compiler string
	}{
		{testenv.CortexM4F, testenv.CortexM4F.GCC + " -O2"},
		{testenv.RV32, testenv.RV32.GCC + " -O2 -falign-functions=8 -falign-loops=16"},
		{testenv.RV64, testenv.RV64.GCC + " -Os"},
		{testenv.CortexM0, testenv.CortexM0.GCC + " -Os"},
		{testenv.ARM7, testenv.ARM7.GCC + " -O1"},
		{testenv.CortexM3, testenv.CortexM3.Clang + " -std=gnu89 -O1 -fPIC"},
		{testenv.RV64, testenv.RV64.Clang + " -std=gnu89 -O1 -fPIC"},
	}
	for i, board := range ways {
		t.Run(strings.Fields(board.compiler)[0]+"/"+board.ID, func(t *testing.T) {
			testenv.Need(t, board.User)
			support := testenv.Compile(t, board.GCC+" -ffreestanding", "support.c", bare)
			libgcc := board.RunGCC(t, "-print-libgcc-file-name")
			step := *every
			if step > 1 {
				step *= 3
			}
			runGCCTests(t, programs, i*step/len(ways), step, gccWay{
				compiler: func(string) string { return board.compiler },
				commands: func(_ string, objects []string) (theirs, ours [][]string) {
					inputs := append(objects, support, libgcc)
					ld := append(strings.Fields(board.GCC), "-nostdlib", "-Wl,--no-relax", "-o", "theirs")
					link := []string{binary, "link", "--base=0x100000", "--page-size=4096", "--format=elf", "-oours"}
					return [][]string{append(ld, inputs...), {board.User, "theirs"}},
						[][]string{append(link, inputs...), {board.User, "ours"}}
				},
			})
		})
	}
}

// gccWay is how to build a program, and to run it without tenon and with it.
type gccWay struct {
	compiler func(source string) string
	commands func(source string, objects []string) (theirs, ours [][]string)
}

func runGCCTests(t *testing.T, programs []string, first, step int, way gccWay) {
	var linked, passed atomic.Int32
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	scratch := t.TempDir()
	for i := first; i < len(programs); i += step {
		group.Go(func() error {
			got, ran, err := runGCCTest(way, programs[i], scratch)
			if ran {
				linked.Add(1)
			}
			if ran && got.Status != testenv.Success {
				t.Errorf("%s %s: %+v", way.compiler(programs[i]), filepath.Base(programs[i]), got)
			} else if ran {
				passed.Add(1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || int(linked.Load()) < len(programs)/step/2 {
		t.Errorf("only %d programs pass when linked: %v", linked.Load(), err)
	}
	t.Logf("%d of the %d programs that pass when linked by gcc pass with tenon", passed.Load(), linked.Load())
}

// runGCCTest runs a program with tenon, if it passes when gcc links it.
func runGCCTest(way gccWay, source, scratch string) (got testenv.Outcome, ran bool, err error) {
	text, err := os.ReadFile(source)
	if err != nil {
		return got, false, err
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return got, false, err
	}
	defer os.RemoveAll(dir)
	passes := func(command ...string) bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir = dir
		got, err = testenv.Observe(cmd)
		return got.Status == testenv.Success
	}
	compile := append(strings.Fields(way.compiler(source)), "-c", "-w", source)
	// Only directives that hold for every target.
	for _, directive := range regexp.MustCompile(`dg-(options|additional-options|additional-sources)\s+"([^"]*)"\s*}`).FindAllStringSubmatch(string(text), -1) {
		for word := range strings.FieldsSeq(directive[2]) {
			if directive[1] == "additional-sources" {
				word = filepath.Join(filepath.Dir(source), word)
			}
			compile = append(compile, word)
		}
	}
	if !passes(compile...) {
		return got, false, err
	}
	objects, _ := filepath.Glob(filepath.Join(dir, "*.o"))
	fails := func(command []string) bool { return !passes(command...) }
	theirs, ours := way.commands(source, objects)
	if slices.ContainsFunc(theirs, fails) {
		return got, false, err
	}
	_ = slices.ContainsFunc(ours, fails)
	return got, true, err
}
